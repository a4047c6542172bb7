# Stands in for the ServiceFabric module, which runs on Windows only. Each command has the real one's parameters, and
# calls gateway.py. Like the real ones, they find their connection in the variable ClusterConnection.
$Http = [System.Net.Http.HttpClient]::new()

function Invoke-Gateway($Method, $Path, $Query = @{}, $Body = '{}') {
    if (-not $ClusterConnection) { throw 'Cluster connection instance is null' }
    $pairs = foreach ($key in $Query.Keys) { "$key=$([uri]::EscapeDataString("$($Query[$key])"))" }
    $request = [System.Net.Http.HttpRequestMessage]::new($Method, "$ClusterConnection/${Path}?$($pairs -join '&')")
    if ($Method -eq 'POST') { $request.Content = [System.Net.Http.StringContent]::new($Body) }
    $text = $Http.Send($request).Content.ReadAsStringAsync().Result
    $reply = if ($text) { ConvertFrom-Json $text }
    if ($reply.Error.Code -eq 'FABRIC_E_TIMEOUT') { throw [TimeoutException]::new('Operation timed out.') }
    if ($reply.Error) {
        $codes = @{ FABRIC_E_LOADBALANCER_NOT_READY = 'PLBNotReady'; FABRIC_E_CONSTRAINT_NOT_SATISFIED = 'ConstraintNotSatisfied' }
        throw ([Exception]::new($reply.Error.Message) | Add-Member ErrorCode $codes[$reply.Error.Code] -PassThru)
    }
    $reply
}

function Get-Items($Path) {
    $token = ''
    do {
        $page = Invoke-Gateway GET $Path @{ ContinuationToken = $token }
        $page.Items
    } while ($token = $page.ContinuationToken)
}

function Get-Id($Name) { [uri]::EscapeDataString(($Name -replace '^fabric:/').Replace('/', '~')) }

function Connect-ServiceFabricCluster($ConnectionEndpoint) { $global:ClusterConnection = $ConnectionEndpoint }

function Get-ServiceFabricClusterManifest { (Invoke-Gateway GET '$/GetClusterManifest').Manifest }

function Get-ServiceFabricClusterHealth {
    $health = Invoke-Gateway GET '$/GetClusterHealth'
    @{
        AggregatedHealthState = $health.AggregatedHealthState; HealthEvents = @()
        NodeHealthStates = @(foreach ($one in $health.NodeHealthStates) { @{ NodeName = $one.Name; AggregatedHealthState = $one.AggregatedHealthState } })
        ApplicationHealthStates = @(foreach ($one in $health.ApplicationHealthStates) { @{ ApplicationName = $one.Name; AggregatedHealthState = $one.AggregatedHealthState } })
    }
}

function Get-ServiceFabricNode { foreach ($node in Get-Items Nodes) { @{ NodeName = $node.Name; NodeStatus = $node.NodeStatus } } }

function Disable-ServiceFabricNode([Parameter(Mandatory)][string]$NodeName, [Parameter(Mandatory)][string]$Intent, [switch]$Force) {
    Invoke-Gateway POST "Nodes/$([uri]::EscapeDataString($NodeName))/$/Deactivate" -Body "{`"DeactivationIntent`": `"$Intent`"}"
}

function Enable-ServiceFabricNode([Parameter(Mandatory)][string]$NodeName) {
    Invoke-Gateway POST "Nodes/$([uri]::EscapeDataString($NodeName))/$/Activate"
}

function Get-ServiceFabricPartition([Nullable[guid]]$PartitionId, [string]$ServiceName) {
    if ($PartitionId) { return Invoke-Gateway GET "Partitions/$PartitionId" }
    foreach ($one in (Get-Items "Services/$(Get-Id $ServiceName)/$/GetPartitions").PartitionInformation) {
        $key = if ($one.LowKey) { [long]$one.LowKey }
        @{ PartitionInformation = @{ Id = [guid]$one.Id; Kind = $one.ServicePartitionKind; Name = $one.Name; LowKey = $key } }
    }
}

function Repair-ServiceFabricPartition([Parameter(Mandatory)][guid]$PartitionId, [switch]$Force) {
    Invoke-Gateway POST "Partitions/$PartitionId/$/Recover"
}

function Get-ServiceFabricReplica([Parameter(Mandatory)][guid]$PartitionId) { Get-Items "Partitions/$PartitionId/$/GetReplicas" }

function Move-ServiceFabricPrimaryReplica(
    [Parameter(Mandatory)][string]$ServiceName, [guid]$PartitionId, [string]$NodeName, [bool]$IgnoreConstraints, [int]$TimeoutSec
) {
    Invoke-Gateway POST "Partitions/$PartitionId/$/MovePrimaryReplica" @{ NodeName = $NodeName; IgnoreConstraints = $IgnoreConstraints }
}

function Move-ServiceFabricSecondaryReplica(
    [Parameter(Mandatory)][string]$ServiceName, [guid]$PartitionId, [string]$CurrentSecondaryNodeName,
    [string]$NewSecondaryNodeName, [bool]$IgnoreConstraints, [int]$TimeoutSec
) {
    $query = @{ CurrentNodeName = $CurrentSecondaryNodeName; NewNodeName = $NewSecondaryNodeName; IgnoreConstraints = $IgnoreConstraints }
    Invoke-Gateway POST "Partitions/$PartitionId/$/MoveSecondaryReplica" $query
}

function Move-ServiceFabricInstance(
    [Parameter(Mandatory)][string]$ServiceName, [guid]$PartitionId, [string]$CurrentInstanceNodeName,
    [string]$NewInstanceNodeName, [bool]$IgnoreConstraints, [int]$TimeoutSec
) {
    $query = @{ CurrentNodeName = $CurrentInstanceNodeName; NewNodeName = $NewInstanceNodeName; IgnoreConstraints = $IgnoreConstraints }
    Invoke-Gateway POST "Services/$(Get-Id $ServiceName)/$/GetPartitions/$PartitionId/$/MoveInstance" $query
}

Export-ModuleMember -Function *-ServiceFabric*
