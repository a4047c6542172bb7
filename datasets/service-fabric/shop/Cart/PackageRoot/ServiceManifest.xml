<?xml version="1.0" encoding="utf-8"?>
<ServiceManifest xmlns="http://schemas.microsoft.com/2011/01/fabric" Name="CartPkg" Version="1">
  <ServiceTypes>
    <StatefulServiceType ServiceTypeName="CartType" HasPersistedState="true">
      <PlacementConstraints>HasSSD == true</PlacementConstraints>
    </StatefulServiceType>
  </ServiceTypes>
</ServiceManifest>
