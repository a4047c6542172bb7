<?xml version="1.0" encoding="utf-8"?>
<!-- Nine nodes in three data centres. Every secret is made up; the tests check that none is ever shown. -->
<ClusterManifest xmlns="http://schemas.microsoft.com/2011/01/fabric" Name="Example" Version="1">
  <NodeTypes>
    <NodeType Name="Back">
      <Certificates>
        <ServerCertificate X509FindValue="NEVERSHOWN-thumbprint" />
      </Certificates>
      <PlacementProperties>
        <Property Name="HasSSD" Value="true" />
      </PlacementProperties>
      <Capacities>
        <Capacity Name="Disk" Value="1000" />
      </Capacities>
    </NodeType>
    <NodeType Name="Front">
      <PlacementProperties>
        <Property Name="HasSSD" Value="false" />
      </PlacementProperties>
      <Capacities>
        <Capacity Name="servicefabric:/_CpuCores" Value="4" />
        <Capacity Name="servicefabric:/_MemoryInMB" Value="8192" />
      </Capacities>
    </NodeType>
  </NodeTypes>
  <Infrastructure>
    <WindowsServer>
      <NodeList>
        <Node NodeName="back0" NodeTypeRef="Back" IPAddressOrFQDN="192.0.2.1" IsSeedNode="true" FaultDomain="fd:/dc0/rack0" UpgradeDomain="UD0" />
        <Node NodeName="back1" NodeTypeRef="Back" IPAddressOrFQDN="192.0.2.2" IsSeedNode="true" FaultDomain="fd:/dc1/rack0" UpgradeDomain="UD1" />
        <Node NodeName="back2" NodeTypeRef="Back" IPAddressOrFQDN="192.0.2.3" IsSeedNode="true" FaultDomain="fd:/dc2/rack0" UpgradeDomain="UD2" />
        <Node NodeName="back3" NodeTypeRef="Back" IPAddressOrFQDN="192.0.2.4" IsSeedNode="false" FaultDomain="fd:/dc0/rack1" UpgradeDomain="UD3" />
        <Node NodeName="back4" NodeTypeRef="Back" IPAddressOrFQDN="192.0.2.5" IsSeedNode="false" FaultDomain="fd:/dc1/rack1" UpgradeDomain="UD4" />
        <Node NodeName="back5" NodeTypeRef="Back" IPAddressOrFQDN="192.0.2.6" IsSeedNode="false" FaultDomain="fd:/dc2/rack1" UpgradeDomain="UD0" />
        <Node NodeName="front0" NodeTypeRef="Front" IPAddressOrFQDN="192.0.2.7" IsSeedNode="false" FaultDomain="fd:/dc0/rack0" UpgradeDomain="UD1" />
        <Node NodeName="front1" NodeTypeRef="Front" IPAddressOrFQDN="192.0.2.8" IsSeedNode="false" FaultDomain="fd:/dc1/rack0" UpgradeDomain="UD2" />
        <Node NodeName="front2" NodeTypeRef="Front" IPAddressOrFQDN="192.0.2.9" IsSeedNode="false" FaultDomain="fd:/dc2/rack0" UpgradeDomain="UD3" />
      </NodeList>
    </WindowsServer>
  </Infrastructure>
  <FabricSettings>
    <Section Name="FileStoreService">
      <Parameter Name="PrimaryAccountNTLMPasswordSecret" Value="NEVERSHOWN-password" />
    </Section>
    <Section Name="ClusterManager">
      <Parameter Name="TargetReplicaSetSize" Value="3" />
      <Parameter Name="MinReplicaSetSize" Value="3" />
      <Parameter Name="PlacementConstraints" Value="NodeType == Back" />
    </Section>
    <Section Name="FailoverManager">
      <Parameter Name="TargetReplicaSetSize" Value="3" />
      <Parameter Name="MinReplicaSetSize" Value="3" />
      <Parameter Name="PlacementConstraints" Value="NodeType == Back" />
    </Section>
    <Section Name="NamingService">
      <Parameter Name="TargetReplicaSetSize" Value="3" />
      <Parameter Name="MinReplicaSetSize" Value="3" />
      <Parameter Name="PlacementConstraints" Value="NodeType == Back" />
    </Section>
    <Section Name="NodeBufferPercentage">
      <Parameter Name="Disk" Value="0.15" />
    </Section>
    <Section Name="PlacementAndLoadBalancing">
      <Parameter Name="UseMoveCostReports" Value="true" />
    </Section>
  </FabricSettings>
</ClusterManifest>
