<?xml version="1.0" encoding="utf-8"?>
<ServiceManifest xmlns="http://schemas.microsoft.com/2011/01/fabric" Name="WebPkg" Version="1">
  <ServiceTypes>
    <StatelessServiceType ServiceTypeName="WebType">
      <PlacementConstraints>HasSSD == false</PlacementConstraints>
    </StatelessServiceType>
  </ServiceTypes>
</ServiceManifest>
