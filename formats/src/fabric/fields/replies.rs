//! The lists that a running cluster gives.

use super::Fields;

pub(in crate::fabric) const NODE: Fields = Fields {
    owner: "a listed node",
    read: "Name Type NodeStatus IsSeedNode FaultDomain UpgradeDomain NodeDeactivationInfo NodeTags",
    unmodelled: &[],
    idle: "Id InstanceId IpAddressOrFQDN CodeVersion ConfigVersion HealthState IsStopped NodeUpTimeInSeconds
        NodeDownTimeInSeconds NodeUpAt NodeDownAt IsNodeByNodeUpgradeInProgress InfrastructurePlacementID",
};

pub(in crate::fabric) const PARTITION: Fields = Fields {
    owner: "a listed partition",
    read: "PartitionInformation PartitionStatus TargetReplicaSetSize MinReplicaSetSize InstanceCount
        AuxiliaryReplicaCount",
    unmodelled: &[],
    idle: "ServiceKind HealthState HasPersistedState MinInstanceCount MinInstancePercentage
        *LastQuorumLossDuration *Epoch",
};

pub(in crate::fabric) const REPLICA: Fields = Fields {
    owner: "a listed replica",
    read: "NodeName ReplicaStatus ReplicaRole PreviousReplicaRole ReplicaId InstanceId",
    unmodelled: &[],
    idle: "ServiceKind HealthState Address LastInBuildDurationInSeconds ToBeRemovedReplicaExpirationTimeUtc
        InstanceRole *SelfReconfiguring",
};
