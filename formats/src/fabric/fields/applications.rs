//! Applications and services, in manifests, ARM resources and REST replies.

use super::Fields;

const SENSITIVE: &str = "give a sensitive service a high move cost";
const GROUP: &str = "a service group is planned without its members' own loads";

pub(in crate::fabric) const MANIFEST: Fields = Fields {
    owner: "an application manifest",
    read: "ApplicationTypeName ApplicationTypeVersion Parameters ServiceManifestImport DefaultServices",
    unmodelled: &[],
    idle: "Description ManifestId ServiceTemplates Principals Policies Diagnostics Certificates",
};

pub(in crate::fabric) const COMPANION: Fields = Fields {
    owner: "a file of parameters or startup services",
    read: "Name Parameters Services",
    unmodelled: &[],
    idle: "",
};

pub(in crate::fabric) const IMPORT: Fields = Fields {
    owner: "the import of a service manifest",
    read: "ServiceManifestRef Policies ResourceOverrides",
    unmodelled: &[],
    idle: "ConfigOverrides EnvironmentOverrides",
};

pub(in crate::fabric) const IMPORT_POLICIES: Fields = Fields {
    owner: "a service package's policies",
    read: "ServicePackageResourceGovernancePolicy ResourceGovernancePolicy",
    unmodelled: &[],
    idle: "RunAsPolicy SecurityAccessPolicy PackageSharingPolicy EndpointBindingPolicy IdentityBindingPolicy
        ServiceFabricRuntimeAccessPolicy ContainerHostPolicies ServicePackageContainerPolicy NetworkPolicies
        ConfigPackagePolicies",
};

/// The limits among these cap a process, and reserve nothing.
pub(in crate::fabric) const GOVERNANCE: Fields = Fields {
    owner: "resource governance",
    read: "CpuCores MemoryInMB CodePackageRef",
    unmodelled: &[],
    idle: "CpuCoresLimit MemoryInMBLimit MemorySwapInMB MemoryReservationInMB CpuShares CpuPercent MaximumIOps
        MaximumIOBandwidth BlockIOWeight DiskQuotaInMB KernelMemoryInMB ShmSizeInMB",
};

pub(in crate::fabric) const SERVICE_MANIFEST: Fields = Fields {
    owner: "a service manifest",
    read: "Name Version ServiceTypes Resources",
    unmodelled: &[],
    idle: "Description ManifestId CodePackage ConfigPackage DataPackage Diagnostics",
};

pub(in crate::fabric) const SERVICE_TYPE: Fields = Fields {
    owner: "a service type",
    read: "ServiceTypeName ServiceGroupTypeName Kind PlacementConstraints LoadMetrics ServicePlacementPolicies",
    unmodelled: &[("ServiceGroupMembers", "", GROUP), ("Sensitivity", "0", SENSITIVE)],
    idle: "IsStateful HasPersistedState UseImplicitHost UseImplicitFactory Extensions",
};

/// The element around a default or startup service.
pub(in crate::fabric) const NAMED_SERVICE: Fields = Fields {
    owner: "a default service",
    read: "Name ServicePackageActivationMode StatefulService StatelessService SelfReconfiguringService
        StatefulServiceGroup StatelessServiceGroup",
    unmodelled: &[],
    idle: "GeneratedIdRef ServiceDnsName",
};

pub(in crate::fabric) const SERVICE: Fields = Fields {
    owner: "a service",
    read: "ServiceKind ApplicationName ServiceName ServiceTypeName ServiceStatus TargetReplicaSetSize MinReplicaSetSize
        InstanceCount AuxiliaryReplicaCount PartitionDescription SingletonPartition UniformInt64Partition
        NamedPartition PlacementConstraints LoadMetrics ServiceLoadMetrics ServiceCorrelations CorrelationScheme
        ServicePlacementPolicies DefaultMoveCost IsDefaultMoveCostSpecified ServicePackageActivationMode
        ScalingPolicies ServiceScalingPolicies ServiceTags TagsRequiredToPlace TagsRequiredToRun",
    unmodelled: &[
        ("Members", "", GROUP),
        ("ServiceSensitivityDescription", "0", SENSITIVE),
        ("ServiceSensitivity", "0", SENSITIVE),
        ("DropSourceReplicaOnMove", "false", "schedules assume that a replica stays until its successor is built"),
    ],
    idle: "Id Name TypeName ManifestVersion HealthState IsServiceGroup ProvisioningState InitializationData
        ServiceDnsName HasPersistedState Flags StatelessFailoverFlags MinInstanceCount MinInstancePercentage
        ReplicaLifecycleDescription InstanceLifecycleDescription ServiceMetadata
        *WaitDuration *KeepDuration *DelayDuration *PlacementTimeLimit",
};

pub(in crate::fabric) const PARTITIONING: Fields = Fields {
    owner: "a partition scheme",
    read: "PartitionScheme PartitionCount Count LowKey HighKey Names Partition",
    unmodelled: &[],
    idle: "",
};

pub(in crate::fabric) const METRIC: Fields = Fields {
    owner: "a service's metric",
    read: "Name Weight PrimaryDefaultLoad SecondaryDefaultLoad DefaultLoad",
    unmodelled: &[
        ("AuxiliaryDefaultLoad", "0", "an auxiliary replica without a report has a secondary's load"),
        ("MaximumLoad", "0", "no room is kept for a sensitive replica to grow"),
    ],
    idle: "",
};

pub(in crate::fabric) const POLICY: Fields =
    Fields { owner: "a placement policy", read: "Type DomainName", unmodelled: &[], idle: "" };

pub(in crate::fabric) const CORRELATION: Fields =
    Fields { owner: "an affinity", read: "ServiceName Scheme", unmodelled: &[], idle: "" };

/// An ARM resource, or a load report.
pub(in crate::fabric) const APPLICATION: Fields = Fields {
    owner: "an application",
    read: "Id Name ApplicationName TypeName TypeVersion Version Parameters MinimumNodes MaximumNodes Metrics
        RemoveApplicationCapacity ApplicationLoadMetricInformation",
    unmodelled: &[],
    idle: "NodeCount UpgradePolicy ManagedIdentities ProvisioningState",
};

pub(in crate::fabric) const APPLICATION_METRIC: Fields = Fields {
    owner: "an application's metric",
    read: "Name ReservationCapacity MaximumCapacity TotalApplicationCapacity ApplicationCapacity ApplicationLoad",
    unmodelled: &[],
    idle: "",
};
