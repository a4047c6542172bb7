<?xml version="1.0" encoding="utf-8"?>
<ApplicationManifest xmlns="http://schemas.microsoft.com/2011/01/fabric" ApplicationTypeName="ShopType" ApplicationTypeVersion="1">
  <Parameters>
    <Parameter Name="CartPartitions" DefaultValue="2" />
    <Parameter Name="WebConstraint" DefaultValue="NodeType == Front" />
    <Parameter Name="DatabasePassword" DefaultValue="NEVERSHOWN-default" />
  </Parameters>
  <ServiceManifestImport>
    <ServiceManifestRef ServiceManifestName="CartPkg" ServiceManifestVersion="1" />
  </ServiceManifestImport>
  <ServiceManifestImport>
    <ServiceManifestRef ServiceManifestName="WebPkg" ServiceManifestVersion="1" />
    <Policies>
      <ServicePackageResourceGovernancePolicy CpuCores="0.5" />
      <ResourceGovernancePolicy CodePackageRef="Code" MemoryInMB="512" />
      <ResourceGovernancePolicy CodePackageRef="Sidecar" MemoryInMB="128" />
    </Policies>
  </ServiceManifestImport>
  <DefaultServices>
    <Service Name="Cart">
      <StatefulService ServiceTypeName="CartType" TargetReplicaSetSize="3" MinReplicaSetSize="2" DefaultMoveCost="Medium">
        <UniformInt64Partition PartitionCount="[CartPartitions]" LowKey="0" HighKey="99" />
        <LoadMetrics>
          <LoadMetric Name="Disk" Weight="Medium" PrimaryDefaultLoad="150" SecondaryDefaultLoad="100" />
          <LoadMetric Name="PrimaryCount" Weight="High" PrimaryDefaultLoad="7" />
        </LoadMetrics>
        <ServicePlacementPolicies>
          <ServicePlacementPolicy Type="PreferredPrimaryDomain" DomainName="fd:/dc0" />
        </ServicePlacementPolicies>
      </StatefulService>
    </Service>
    <Service Name="Web">
      <StatelessService ServiceTypeName="WebType" InstanceCount="-1">
        <SingletonPartition />
        <PlacementConstraints>[WebConstraint]</PlacementConstraints>
      </StatelessService>
    </Service>
    <Service Name="Search" ServicePackageActivationMode="ExclusiveProcess">
      <StatelessService ServiceTypeName="WebType" InstanceCount="2">
        <SingletonPartition />
        <ServiceCorrelations>
          <ServiceCorrelation ServiceName="fabric:/Shop/Web" Scheme="NonAlignedAffinity" />
        </ServiceCorrelations>
      </StatelessService>
    </Service>
  </DefaultServices>
</ApplicationManifest>
