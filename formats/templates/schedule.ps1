<#
.SYNOPSIS
Carries out a Quorate schedule. Connect first, with Connect-ServiceFabricCluster.

.DESCRIPTION
Without -Apply it prints the steps and calls nothing. After a failure or Ctrl-C, run it again to carry on.
It only moves replicas and roles. Service Fabric itself builds and drops replicas.

.PARAMETER TimeoutSeconds
The longest wait for one wave.

.PARAMETER PollSeconds
The pause between looks at the cluster.
#>
[CmdletBinding()]
param([switch]$Apply, [int]$TimeoutSeconds = 3600, [double]$PollSeconds = 5)
{% raw %}
$ErrorActionPreference = 'Stop'
$Partitions = New-Object System.Collections.Generic.List[object]
$Steps = New-Object System.Collections.Generic.List[object]

# The remaining arguments are nodes. A state has a place for each: P primary, S secondary or instance, - none, ? any.
function Add-Partition($Number, $Service, $Id, $Siblings, $Kind, $State) {
    $Partitions.Add(@{
        Service = $Service; Id = $Id; Siblings = [int]$Siblings; Stateful = $Kind -eq 'stateful'
        States = @($State); Nodes = @($args); Guid = $null
    })
}

function Add-Step($Wave, $Action, $Number, $From, $To, $After, $Marks, $Witness) {
    $partition = $Partitions[[int]$Number]
    $Steps.Add(@{
        Wave = [int]$Wave; Action = $Action; Partition = $partition; From = $From; To = $To; Marks = $Marks
        Before = $partition.States[-1]; After = $After; Position = $partition.States.Count; Witness = $Witness; Sent = ''
    })
    $partition.States += $After
}

function Format-Text($Text) { $Text -replace '\p{Cc}', '?' }

function Format-Step($Step) {
    $text = "$($Step.Action) $($Step.Partition.Service) partition $($Step.Partition.Id)"
    if ($Step.From) { $text += " from $($Step.From)" }
    if ($Step.To) { $text += " to $($Step.To)" }
    if ($Step.Marks) { $text += " ($($Step.Marks))" }
    Format-Text $text
}

# The plan's id is a GUID, a name, or a position in the order of the keys.
function Resolve-Partition($Partition) {
    if ($Partition.Id -match '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\z') { return $Partition.Id }
    $all = @(Get-ServiceFabricPartition -ServiceName $Partition.Service | Sort-Object { $_.PartitionInformation.LowKey })
    for ($position = 0; $position -lt $all.Count -and $all.Count -eq $Partition.Siblings; $position++) {
        $information = $all[$position].PartitionInformation
        $key = if ($null -eq $information.Name) { "$position" } else { $information.Name }
        if ([string]::Equals($key, $Partition.Id) -or "$($information.Kind)" -eq 'Singleton') { return $information.Id }
    }
    throw (Format-Text "$($Partition.Service) is not partitioned as in the plan")
}

# A partition's real state, whether a replica is being built, and a replica on some other node.
function Get-State($Partition) {
    $places = @($Partition.Nodes | ForEach-Object { '-' })
    $seen = @{ Busy = $false; Stray = $null; StrayRole = $null }
    foreach ($replica in @(Get-ServiceFabricReplica -PartitionId $Partition.Guid)) {
        if ("$($replica.ReplicaStatus)" -eq 'InBuild') { $seen.Busy = $true }
        if ("$($replica.ReplicaStatus)" -ne 'Ready') { continue }
        $role = if ("$($replica.ReplicaRole)" -eq 'Primary') { 'P' } else { 'S' }
        $slot = [array]::IndexOf($Partition.Nodes, "$($replica.NodeName)")
        while ($slot -ge 0 -and $places[$slot] -ne '-') {
            $slot = [array]::IndexOf($Partition.Nodes, "$($replica.NodeName)", $slot + 1)
        }
        if ($slot -ge 0) { $places[$slot] = $role } else { $seen.Stray = $replica.NodeName; $seen.StrayRole = $role }
    }
    $seen.State = -join $places
    $seen
}

# Whether $Seen is the partition's state number $Position, or a later one.
function Test-Reached($Partition, $Position, $Seen) {
    @($Partition.States | Select-Object -Skip $Position | Where-Object { $Seen.State -clike $_ }).Count -gt 0
}

function Get-Role($Partition, $Seen, $Node) { "$($Seen.State[[array]::LastIndexOf($Partition.Nodes, $Node)])" }

function Stop-Stale($Partition, $Seen, $Expected) {
    $places = for ($slot = 0; $slot -lt $Partition.Nodes.Count; $slot++) { "$($Partition.Nodes[$slot])=$($Seen.State[$slot])" }
    throw (Format-Text ("$($Partition.Service) partition $($Partition.Id) is not where the plan saw it: $places, " +
        "and $Expected was expected. Capture the cluster and plan again."))
}

# Moves a replica or the primary role to the step's node, once for each state seen.
function Send-Move($Step, $Seen, $Role, $From) {
    if ($Step.Sent -ceq $Seen.State) { return }
    $common = @{ ServiceName = $Step.Partition.Service; PartitionId = $Step.Partition.Guid }
    if ($Step.Marks -like '*ignore-constraints*') { $common.IgnoreConstraints = $true }
    try {
        $null = if ($Role -eq 'P') {
            Move-ServiceFabricPrimaryReplica @common -NodeName $Step.To
        } elseif ($Step.Partition.Stateful) {
            Move-ServiceFabricSecondaryReplica @common -CurrentSecondaryNodeName $From -NewSecondaryNodeName $Step.To
        } else {
            Move-ServiceFabricInstance @common -CurrentInstanceNodeName $From -NewInstanceNodeName $Step.To
        }
    } catch {
        if ("$($_.Exception.ErrorCode) $_" -match 'PLBNotReady|LOADBALANCER_NOT_READY') { return }
        throw "$(Format-Step $Step): $_"
    }
    $Step.Sent = $Seen.State
    Write-Host "  $(Format-Step $Step)"
}

# Takes a step further, and tells whether it is done.
function Invoke-Step($Step) {
    if ($Step.Witness) {
        $witness = $Steps[[int]$Step.Witness]
        if (Test-Reached $witness.Partition $witness.Position (Get-State $witness.Partition)) { return $true }
    }
    $partition = $Step.Partition
    $seen = Get-State $partition
    $isDue = $seen.State -clike $Step.Before
    if ($seen.State -clike $Step.After -or (-not $isDue -and (Test-Reached $partition $Step.Position $seen))) { return $true }
    if ($seen.Busy -or (-not $isDue -and $Step.Sent)) { return $false }
    if (-not $isDue) { Stop-Stale $partition $seen $Step.Before }
    switch ($Step.Action) {
        'swap' { Send-Move $Step $seen 'P' }
        'move' {
            $slot = [array]::IndexOf($partition.Nodes, $Step.From)
            Send-Move $Step $seen "$($seen.State[$slot])" $Step.From
        }
        'add' {
            $role = Get-Role $partition $seen $Step.To
            if ($role -eq '-' -and $seen.Stray) { Send-Move $Step $seen $seen.StrayRole $seen.Stray }
            if ($role -eq 'S' -and $partition.Stateful) { Send-Move $Step $seen 'P' }
        }
    }
    $false
}

function Invoke-Wave($Open) {
    $clock = [System.Diagnostics.Stopwatch]::StartNew()
    while (($Open = @($Open | Where-Object { -not (Invoke-Step $_) })).Count -gt 0) {
        if ($clock.Elapsed.TotalSeconds -gt $TimeoutSeconds) { throw "not done after $TimeoutSeconds s: $(Format-Step $Open[0])" }
        Start-Sleep -Milliseconds ([int]($PollSeconds * 1000))
    }
}

function Invoke-Schedule {
    # Nothing moves until every partition is known to be at some point of the schedule.
    foreach ($partition in @($Partitions | Where-Object { $Apply })) {
        $partition.Guid = Resolve-Partition $partition
        $seen = Get-State $partition
        if (-not $seen.Busy -and -not (Test-Reached $partition 0 $seen)) { Stop-Stale $partition $seen $partition.States[0] }
    }
    $waves = @($Steps | Group-Object { $_.Wave } | Sort-Object { [int]$_.Name })
    foreach ($wave in $waves) {
        Write-Host "Wave $($wave.Name) of $($waves.Count)"
        if ($Apply) { Invoke-Wave $wave.Group } else { $wave.Group | ForEach-Object { Write-Host "  $(Format-Step $_)" } }
    }
    if ($Apply) { Write-Host 'Done.' } else { Write-Host 'Nothing was changed. Run this again with -Apply.' }
}
{% endraw %}
{{ data }}
Invoke-Schedule
