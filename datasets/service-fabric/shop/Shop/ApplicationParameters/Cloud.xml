<?xml version="1.0" encoding="utf-8"?>
<Application xmlns="http://schemas.microsoft.com/2011/01/fabric" Name="fabric:/Shop">
  <Parameters>
    <Parameter Name="CartPartitions" Value="4" />
    <Parameter Name="DatabasePassword" Value="NEVERSHOWN-password" />
  </Parameters>
</Application>
