# Stands in for the ServiceFabric module, with the real cmdlets' parameters, on top of the stand-in for sfctl.
function Invoke-StandIn {
    $reply = sfctl @args 2>&1
    if ($LASTEXITCODE) { throw "$reply" }
    $reply | ForEach-Object { , "$_".Split("`t") }
}
function Get-Id($Name) { "--service-id=$($Name.Replace('fabric:/', '').Replace('/', '~'))" }
function Get-Flag($IsSet) { @('--ignore-constraints') * [int]$IsSet }

function Get-ServiceFabricPartition([Parameter(Mandatory)][string]$ServiceName) {
    Invoke-StandIn partition list (Get-Id $ServiceName) |
        ForEach-Object { @{ PartitionInformation = @{ Id = [guid]$_[0]; LowKey = [long]$_[1]; Kind = 'Int64Range' } } }
}
function Get-ServiceFabricReplica([Parameter(Mandatory)][guid]$PartitionId) {
    Invoke-StandIn replica list "--partition-id=$PartitionId" |
        ForEach-Object { @{ ReplicaStatus = $_[0]; ReplicaRole = $_[1]; NodeName = $_[2] } }
}
function Move-ServiceFabricPrimaryReplica(
    [Parameter(Mandatory)][string]$ServiceName, [guid]$PartitionId, [string]$NodeName, [bool]$IgnoreConstraints
) {
    $flags = @(Get-Flag $IgnoreConstraints)
    Invoke-StandIn partition move-primary-replica "--partition-id=$PartitionId" "--node-name=$NodeName" @flags
}
function Move-ServiceFabricSecondaryReplica(
    [Parameter(Mandatory)][string]$ServiceName, [guid]$PartitionId, [string]$CurrentSecondaryNodeName,
    [string]$NewSecondaryNodeName, [bool]$IgnoreConstraints
) {
    $flags = @("--current-node-name=$CurrentSecondaryNodeName", "--new-node-name=$NewSecondaryNodeName") + @(Get-Flag $IgnoreConstraints)
    Invoke-StandIn partition move-secondary-replica "--partition-id=$PartitionId" @flags
}
function Move-ServiceFabricInstance(
    [Parameter(Mandatory)][string]$ServiceName, [guid]$PartitionId, [string]$CurrentInstanceNodeName,
    [string]$NewInstanceNodeName, [bool]$IgnoreConstraints
) {
    $flags = @("--current-node-name=$CurrentInstanceNodeName", "--new-node-name=$NewInstanceNodeName") + @(Get-Flag $IgnoreConstraints)
    Invoke-StandIn partition move-instance (Get-Id $ServiceName) "--partition-id=$PartitionId" @flags
}

if ($args) { ./go.ps1 -Apply -PollSeconds 0 -TimeoutSeconds 20 } else { ./go.ps1 }
