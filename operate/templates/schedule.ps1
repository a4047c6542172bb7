<#
.SYNOPSIS
Carries out a Quorate schedule. Connect first, with Connect-ServiceFabricCluster.

.DESCRIPTION
Without -Apply it prints the steps and calls nothing. After a failure or Ctrl-C, run it again to carry on.

.PARAMETER Undo
Take back the moves and swaps that have been made, and activate the nodes again.

.PARAMETER IgnoreConstraints
Allow the steps that the cluster takes only with its constraints ignored.

.PARAMETER AllowBalancer
Start although the cluster's balancer is not held.

.PARAMETER KeepNodes
Neither deactivate nor activate the drained nodes.

.PARAMETER AllowUnhealthy
Go on although these nodes or applications are in error; also "cluster" or "all".

.PARAMETER TimeoutSeconds
The longest wait for one wave.

.PARAMETER PatienceSeconds
The longest wait for a step that shows no progress, or for health to return.

.PARAMETER PollSeconds
The longest pause between looks at the cluster.
#>
[CmdletBinding()]
param(
    [switch]$Apply, [switch]$Undo, [switch]$IgnoreConstraints, [switch]$AllowBalancer, [switch]$KeepNodes,
    [string[]]$AllowUnhealthy = @(), [int]$TimeoutSeconds = 3600, [double]$PatienceSeconds = 60, [double]$PollSeconds = 5
)
{% raw %}
$ErrorActionPreference = 'Stop'
$TimedOut = 'Timeout|timed out'
$Busy = 'PLBNotReady|LOADBALANCER_NOT_READY|currently busy|ReconfigurationPending|ServiceTooBusy'
$Already = 'Already_?(Primary|Secondary|Instance)'
$Refused = 'Constraint_?Not_?Satisfied'
$HeldSeconds = 86400
$FirstPause = 0.05
$Clock = [System.Diagnostics.Stopwatch]::StartNew()
$Partitions = New-Object System.Collections.Generic.List[object]
$Steps = New-Object System.Collections.Generic.List[object]
$Facts = @{}
foreach ($kind in 'deactivate', 'down', 'ailing', 'note') { $Facts[$kind] = New-Object System.Collections.Generic.List[string] }

# The remaining arguments are nodes. A state has a place for each: P primary, S secondary or instance, - none, ? any.
function Add-Partition($Service, $Id, $Siblings, $Marks, $State) {
    $Partitions.Add(@{
        Service = $Service; Id = $Id; Name = "$Service partition $Id"; Siblings = [int]$Siblings
        Stateful = $Marks -like '*stateful*'; Recover = $Marks -like '*recover*'
        States = @($State); Nodes = @($args); Adds = 0
    })
}

# A step takes its partition from state number Before to state number After.
# The cluster adds, drops and promotes by itself; only moves and swaps are Ours.
function Add-Step($Wave, $Action, $Number, $From, $To, $State, $Marks) {
    $partition = $Partitions[[int]$Number]
    $Steps.Add(@{
        Wave = [int]$Wave; Action = $Action; Partition = $partition; From = $From; To = $To; Ours = $From -and $To
        Marks = @(-split $Marks); Before = $partition.States.Count - 1; After = $partition.States.Count
    })
    $partition.States += $State
    $partition.Adds += [int]($Action -eq 'add')
}

function Add-Fact($Kind, $Text) { $Facts[$Kind].Add($Text) }

function Write-Text($Text) { Write-Host ($Text -replace '\p{Cc}', '?') }

function Stop-Run($Text) { throw ($Text -replace '\p{Cc}', '?') }

function Format-Step($Step) {
    $text = "$($Step.Action) $($Step.Partition.Name)"
    if ($Step.From) { $text += " from $($Step.From)" }
    if ($Step.To) { $text += " to $($Step.To)" }
    if ($Step.Marks) { $text += " ($($Step.Marks -join ', '))" }
    $text
}

function Get-Now { $Clock.Elapsed.TotalSeconds }

# Runs $Test at once, and then after ever longer pauses, until it is true or the time is up.
function Wait-Until($Seconds, $Test) {
    $waitEnd, $waitPause = ((Get-Now) + $Seconds), $FirstPause
    while (-not (. $Test)) {
        if ((Get-Now) -ge $waitEnd) { return $false }
        Start-Sleep -Milliseconds ([int](1000 * [math]::Min($waitPause, $PollSeconds)))
        $waitPause = [math]::Min(2 * $waitPause, $PollSeconds)
    }
    $true
}

# A plan's id is a GUID, a name, or a position in the order of the keys.
function Resolve-Partitions {
    $listed = New-Object System.Collections.Hashtable
    foreach ($partition in $Partitions) {
        $service = $partition.Service
        if ($partition.Id -match '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\z') { $partition.Guid = $partition.Id; continue }
        if (-not $listed.ContainsKey($service)) {
            try { $all = @(Get-ServiceFabricPartition -ServiceName $service | ForEach-Object { $_.PartitionInformation }) }
            catch { Stop-Run "cannot list the partitions of $service; if it is new, create it first ($_)" }
            $guids = $listed[$service] = New-Object System.Collections.Hashtable
            foreach ($one in @($all | Sort-Object { $_.LowKey })) {
                $key = if ("$($one.Kind)" -eq 'Singleton') { $partition.Id } elseif ($null -eq $one.Name) { "$($guids.Count)" } else { $one.Name }
                $guids[$key] = $one.Id
            }
        }
        $partition.Guid = $listed[$service][$partition.Id]
        if (-not $partition.Guid -or $listed[$service].Count -ne $partition.Siblings) { Stop-Run "$service is not partitioned as in the plan" }
    }
}

# A partition as the cluster has it. Strays are its replicas on nodes that the plan does not know.
function Get-State($Partition) {
    $places = @('-') * $Partition.Nodes.Count
    $seen = @{ Strays = @(); Auxiliaries = @(); Building = $false; HasDown = $false; Lost = $false }
    foreach ($replica in @(Get-ServiceFabricReplica -PartitionId $Partition.Guid)) {
        $status, $role, $node = "$($replica.ReplicaStatus)", "$($replica.ReplicaRole)", "$($replica.NodeName)"
        if ($status -eq 'InBuild') { $seen.Building = $true } elseif ($status -eq 'Down') { $seen.HasDown = $true }
        if ($status -ne 'Ready') { continue }
        $letter = if ($role -eq 'Primary') { 'P' } else { 'S' }
        $slot = [array]::IndexOf($Partition.Nodes, $node)
        while ($slot -ge 0 -and $places[$slot] -ne '-') { $slot = [array]::IndexOf($Partition.Nodes, $node, $slot + 1) }
        if ($slot -ge 0) { $places[$slot] = $letter } else { $seen.Strays += @{ Node = $node; Role = $letter } }
        if ($role -like '*Auxiliary*') { $seen.Auxiliaries += $node }
    }
    if ($Partition.Stateful -and ($Partition.Recover -or $seen.HasDown)) {
        $seen.Lost = "$((Get-ServiceFabricPartition -PartitionId $Partition.Guid).PartitionStatus)" -eq 'InQuorumLoss'
    }
    if ($seen.Lost -and -not $Partition.Recover) {
        Stop-Run "$($Partition.Name) is in quorum loss. Bring its nodes back, or capture and plan again."
    }
    $seen.State = -join $places
    $seen
}

function Stop-Stale($Partition, $Seen, $Position) {
    $places = @(for ($slot = 0; $slot -lt $Partition.Nodes.Count; $slot++) { "$($Partition.Nodes[$slot])=$($Seen.State[$slot])" })
    $places += @($Seen.Strays | ForEach-Object { "$($_.Node)=$($_.Role)" })
    Stop-Run ("$($Partition.Name) is not where the plan saw it: $places, and $($Partition.States[$Position]) was expected. " +
        'Capture the cluster and plan again.')
}

# Finds the states that each partition fits, and waits for those that an earlier run left on their way.
function Find-Positions {
    $started = Get-Now
    $isSettled = Wait-Until $TimeoutSeconds {
        $unsettled = $null
        foreach ($partition in $Partitions) {
            if ($partition.Fitting.Count) { continue }
            $seen = $partition.Seen = Get-State $partition
            $fitting = @(for ($at = 0; $at -lt $partition.States.Count; $at++) { if ($seen.State -clike $partition.States[$at]) { $at } })
            if ($fitting.Count -and $seen.Strays.Count -le $partition.Adds) { $partition.Fitting = $fitting; continue }
            if ($seen.Lost) { $partition.Fitting = @(0); continue }
            # A move that has just ended shows its old replica for a moment.
            if (-not $seen.Building -and (Get-Now) -gt $started + $PollSeconds) { Stop-Stale $partition $seen 0 }
            $unsettled = $partition
        }
        -not $unsettled
    }
    if (-not $isSettled) { Stop-Run "a partition is still building a replica after $TimeoutSeconds s" }
}

# The way back. What the cluster added, dropped or promoted stays.
function Get-Reverse($Done) {
    for ($at = $Done.Count - 1; $at -ge 0; $at--) {
        $step, $turned = $Done[$at], $Done[$at].Clone()
        $turned.From, $turned.To, $turned.Before, $turned.After = $step.To, $step.From, $step.After, $step.Before
        $turned.Marks, $turned.Force = @(), ($IgnoreConstraints -and $step.Marks -contains 'ignore-constraints')
        if ($step.Ours) { $turned }
    }
}

# A replica that has been to a spare node and back looks untouched, so later waves tell which it is.
function Get-Remaining {
    $begun = 0
    foreach ($partition in $Partitions) { $partition.Position = $partition.Fitting[0] }
    foreach ($step in $Steps) { if ($step.Ours -and $step.Partition.Position -ge $step.After) { $begun = $step.Wave } }
    foreach ($step in $Steps) {
        $later = @($step.Partition.Fitting -ge $step.After)
        if ($step.Ours -and $step.Wave -lt $begun -and $later.Count) { $step.Partition.Position = $later[0] }
    }
    if ($Undo) { return Get-Reverse @($Steps | Where-Object { $_.After -le $_.Partition.Position }) }
    $Steps | Where-Object { $_.After -gt $_.Partition.Position -and ($_.Ours -or $_.Partition.Fitting -notcontains $_.After) }
}

function Get-Waves($Todo) {
    $waves = New-Object System.Collections.Generic.List[object]
    foreach ($step in $Todo) {
        if (-not $waves.Count -or $waves[$waves.Count - 1][0].Wave -ne $step.Wave) {
            $waves.Add((New-Object System.Collections.Generic.List[object]))
        }
        $waves[$waves.Count - 1].Add($step)
    }
    , $waves
}

function Get-Nodes {
    $nodes = New-Object System.Collections.Hashtable
    foreach ($node in @(Get-ServiceFabricNode)) { $nodes["$($node.NodeName)"] = "$($node.NodeStatus)" }
    $nodes
}

function Get-Settings {
    $settings = @{}
    $manifest = [xml]"$(Get-ServiceFabricClusterManifest)".TrimStart([char]0xFEFF)
    $path = "//*[local-name()='Section'][@Name='PlacementAndLoadBalancing']/*[local-name()='Parameter']"
    foreach ($setting in $manifest.SelectNodes($path)) { $settings[$setting.GetAttribute('Name')] = $setting.GetAttribute('Value').Trim() }
    $settings
}

function Assert-Steps($Todo, $Leaving, $Settings) {
    $nodes = Get-Nodes
    foreach ($step in $Todo) {
        $status = if ($nodes.ContainsKey($step.To)) { $nodes[$step.To] } else { 'not in the cluster' }
        if ($step.To -and $step.Action -ne 'swap' -and $status -ne 'Up' -and -not ($Undo -and $Leaving -ccontains $step.To)) {
            Stop-Run "$(Format-Step $step): $($step.To) is $status, and must be Up"
        }
        $auxiliaries = $step.Partition.Seen.Auxiliaries
        if ($step.Action -eq 'swap' -and $auxiliaries -ccontains $step.To) {
            Stop-Run "$(Format-Step $step): the replica there is auxiliary, and cannot be the primary"
        }
        if ($step.Action -eq 'move' -and $auxiliaries -ccontains $step.From) {
            Stop-Run "$(Format-Step $step): the replica is auxiliary, and only the script for sfctl moves those"
        }
        if ($Undo) { continue }
        # The cluster takes no ordinary move from a node that it is deactivating.
        $isHard = $step.Marks -contains 'upgrade-domain' -and $Settings['UpgradeDomainConstraintPriority'] -eq '0'
        $step.Force = $step.To -and ($step.Marks -contains 'ignore-constraints' -or $isHard -or $nodes[$step.From] -like 'Disabl*')
    }
    $forced = @($Todo | Where-Object { $_.Force })
    if ($forced.Count -and -not $IgnoreConstraints) {
        Stop-Run ("the cluster takes $($forced.Count) of the steps only with its constraints ignored, such as: " +
            "$(Format-Step $forced[0]). Pass -IgnoreConstraints to allow that.")
    }
}

function Assert-Held($Todo, $Settings) {
    $needs = @(, @('LoadBalancingEnabled', 'MinLoadBalancingInterval'))
    if (@($Todo | Where-Object { $_.Force -or $_.Marks -contains 'upgrade-domain' }).Count) {
        $needs += , @('ConstraintCheckEnabled', 'MinConstraintCheckInterval')
    }
    $missing = @(foreach ($need in $needs) {
        $isLong = "$($Settings[$need[1]])" -match '^\d+' -and [double]$Matches[0] -ge $HeldSeconds
        if ($Settings[$need[0]] -ne 'false' -and -not $isLong) { $need[1] }
    })
    if ($missing.Count) {
        Stop-Run ("the cluster's balancer is not held, and would undo these steps. In the PlacementAndLoadBalancing section of " +
            "its settings, set $($missing -join ' and ') to 31536000 (seconds) for now; or pass -AllowBalancer.")
    }
}

# The nodes and applications whose health is Error, except what the plan knows to be down or short of replicas.
function Get-Errors {
    $health = Get-ServiceFabricClusterHealth
    $names = @(foreach ($part in @($health.NodeHealthStates) + @($health.ApplicationHealthStates)) {
        if ("$($part.AggregatedHealthState)" -eq 'Error') { "$($part.NodeName)$($part.ApplicationName)" }
    })
    $hasOwn = @($health.HealthEvents | Where-Object { "$($_.HealthInformation.HealthState)" -eq 'Error' }).Count
    if ($hasOwn -or ("$($health.AggregatedHealthState)" -eq 'Error' -and -not $names.Count)) { $names += 'cluster' }
    foreach ($name in $names) {
        $isAiling = @($Facts.ailing | Where-Object { $_.StartsWith("$name/", 'Ordinal') }).Count
        if (-not $isAiling -and $AllowUnhealthy -cnotcontains $name -and $Facts.down -cnotcontains $name) { $name }
    }
}

function Assert-Health($Patience) {
    if ($AllowUnhealthy -contains 'all' -or (Wait-Until $Patience { -not @(Get-Errors).Count })) { return }
    Stop-Run ("the health of $((Get-Errors | Select-Object -First 10) -join ', ') is Error. Mend that and run this again, " +
        'or pass -AllowUnhealthy with each name, or with "all".')
}

function Set-Nodes($Names, $Status) {
    if (-not $Names.Count) { return }
    $nodes = Get-Nodes
    foreach ($name in $Names) {
        if ($Status -eq 'Disabled' -and $nodes[$name] -eq 'Up') {
            Write-Text "Deactivating $name"
            $null = Disable-ServiceFabricNode -NodeName $name -Intent RemoveData -Force
        } elseif ($Status -eq 'Up' -and $nodes[$name] -like 'Disabl*') {
            Write-Text "Activating $name"
            $null = Enable-ServiceFabricNode -NodeName $name
        }
    }
    $getWaiting = { $nodes = Get-Nodes; $Names | Where-Object { $nodes[$_] -and $nodes[$_] -notin $Status, 'Down', 'Removed' } }
    if (-not (Wait-Until $TimeoutSeconds { -not @(& $getWaiting).Count })) {
        Stop-Run "$(@(& $getWaiting)[0]) is not yet $Status after $TimeoutSeconds s; see its safety checks"
    }
}

# The cluster answers a move only once the new replica is built, so moves run side by side, each in its own runspace.
# Commands that come from no module cannot be taken there, and run one at a time.
function Open-Pool {
    $module = (Get-Command Move-ServiceFabricPrimaryReplica).Module
    if (-not $module) { return $null }
    $state = [initialsessionstate]::CreateDefault2()
    $state.ImportPSModule(@($module.Path))
    $connection = Get-Variable ClusterConnection -ValueOnly -ErrorAction Ignore
    $state.Variables.Add((New-Object System.Management.Automation.Runspaces.SessionStateVariableEntry 'ClusterConnection', $connection, ''))
    $pool = [runspacefactory]::CreateRunspacePool($state)
    $null = $pool.SetMaxRunspaces(32)
    $pool.Open()
    $pool
}

# Gives nothing if the cluster took the move, and otherwise what it said.
$CallMove = {
    param($Command, $Arguments)
    try { $null = & $Command @Arguments -ErrorAction Stop } catch { "$($_.Exception.GetType().Name) $($_.Exception.ErrorCode): $_" }
}

function Get-Stray($Step, $Seen) { $Seen.Strays | Where-Object { $Step.RefusedStrays -cnotcontains $_.Node } }

function Send-Move($Step, $Seen) {
    $partition, $from = $Step.Partition, $Step.From
    $slot = [array]::IndexOf($partition.Nodes, $(if ($Step.Action -eq 'move') { $from } else { $Step.To }))
    if ($Step.Action -eq 'drop') { return }
    $role = "$($Seen.State[$slot])"
    if ($Step.Action -eq 'swap' -or ($Step.Action -eq 'add' -and $partition.Stateful -and $role -ne '-')) {
        $role = 'P'
    } elseif ($Step.Action -eq 'add') {
        $strays = @(Get-Stray $Step $Seen)
        if (-not $strays.Count) { return }
        $role, $from = $strays[0].Role, $strays[0].Node
    }
    $command, $arguments = if ($role -eq 'P') {
        'Move-ServiceFabricPrimaryReplica', @{ NodeName = $Step.To }
    } elseif ($partition.Stateful) {
        'Move-ServiceFabricSecondaryReplica', @{ CurrentSecondaryNodeName = $from; NewSecondaryNodeName = $Step.To }
    } else {
        'Move-ServiceFabricInstance', @{ CurrentInstanceNodeName = $from; NewInstanceNodeName = $Step.To }
    }
    $arguments += @{ ServiceName = $partition.Service; PartitionId = $partition.Guid; TimeoutSec = 20 }
    if ($Step.Force) { $arguments.IgnoreConstraints = $true }
    $Step.Accepted = $Seen.State
    if (-not $Pool) { $Step.Call = @{ Result = @{ IsCompleted = $true }; Reply = & $CallMove $command $arguments }; return }
    $shell = [powershell]::Create().AddScript("$CallMove").AddArgument($command).AddArgument($arguments)
    $shell.RunspacePool = $Pool
    $Step.Call = @{ Shell = $shell; Result = $shell.BeginInvoke() }
}

function Receive-Reply($Step) {
    $call, $Step.Call = $Step.Call, $null
    if (-not $call.Shell) { return "$($call.Reply)" }
    try { "$($call.Shell.EndInvoke($call.Result))" } finally { $call.Shell.Dispose() }
}

function Read-Reply($Step, $Seen, $Reply) {
    if (-not $Reply -or $Reply -match $Already) { return }
    $Step.Accepted, $Step.Reply = $null, $Reply
    $isRefused, $strays = ($Reply -match $Refused), @(Get-Stray $Step $Seen)
    if ($isRefused -and $Step.Action -eq 'add' -and $strays.Count -gt 1) {
        $Step.RefusedStrays += @($strays[0].Node)
    } elseif ($isRefused -and $Undo -and $IgnoreConstraints -and -not $Step.Force) {
        $Step.Force = $true
    } elseif ($isRefused -and $Undo) {
        Stop-Run "$(Format-Step $Step): $Reply. The old layout breaks a rule; pass -IgnoreConstraints to go back."
    } elseif ($Reply -notmatch $TimedOut -and $Reply -notmatch $Busy) {
        Stop-Run "$(Format-Step $Step): $Reply"
    }
}

# Takes a step further, and tells whether it is done.
function Invoke-Step($Step) {
    if ($Step.Call -and -not $Step.Call.Result.IsCompleted) { return $false }
    $reply = if ($Step.Call) { Receive-Reply $Step }
    $partition = $Step.Partition
    $seen = Get-State $partition
    if ($seen.State -clike $partition.States[$Step.After] -and -not $seen.Lost) {
        Write-Text "  $(Format-Step $Step)"
        return $true
    }
    # The cluster waits for a replica that is down to come back, by default for half an hour, before it rebuilds it.
    if ($seen.Building -or $seen.State -cne $Step.LastSeen -or ($Step.Action -eq 'add' -and $seen.HasDown)) {
        $Step.LastSeen, $Step.LastProgress = $seen.State, (Get-Now)
    }
    if ($null -ne $reply) { Read-Reply $Step $seen $reply; return $false }
    if ((Get-Now) -gt $Step.LastProgress + $PatienceSeconds) {
        $waiting = if ($Step.Ours) { 'the cluster has not done it' } else { 'the cluster does this by itself, and has not' }
        $hint = if ($Step.Reply -match $Busy) { ' It moves no partition that lacks a replica.' }
        Stop-Run "$(Format-Step $Step): $waiting in $PatienceSeconds s. $($Step.Reply)$hint"
    }
    if ($seen.Building -or $seen.Lost -or $Step.Accepted -ceq $seen.State) { return $false }
    if ($seen.State -clike $partition.States[$Step.Before]) {
        Send-Move $Step $seen
    } elseif (-not $Step.Accepted -and -not $Step.Reply) {
        Stop-Stale $partition $seen $Step.Before
    }
    $false
}

function Invoke-Wave($Open) {
    $deadline, $pause = ((Get-Now) + $TimeoutSeconds), $FirstPause
    while (($Open = @(foreach ($step in $Open) { if (-not (Invoke-Step $step)) { $step } })).Count) {
        if ((Get-Now) -gt $deadline) { Stop-Run "not done after $TimeoutSeconds s: $(Format-Step $Open[0])" }
        $calls, $until = @(foreach ($step in $Open) { if ($step.Call) { $step.Call.Result } }), ((Get-Now) + [math]::Min($pause, $PollSeconds))
        while ((Get-Now) -lt $until -and (-not $calls.Count -or $calls.IsCompleted -contains $false)) { Start-Sleep -Milliseconds 5 }
        $pause = [math]::Min(2 * $pause, $PollSeconds)
    }
}

function Write-Steps($Leaving) {
    if ($Undo -and $Leaving.Count) { Write-Text "Activate $($Leaving -join ', ')" }
    foreach ($partition in $Partitions) {
        if ($partition.Recover -and -not $Undo) { Write-Text "Recover $($partition.Name) if it is in quorum loss, which may lose data" }
    }
    $waves = Get-Waves $(if ($Undo) { Get-Reverse $Steps } else { $Steps })
    for ($at = 0; $at -lt $waves.Count; $at++) {
        Write-Text "Wave $($at + 1) of $($waves.Count)"
        foreach ($step in $waves[$at]) { Write-Text "  $(Format-Step $step)" }
    }
    if (-not $Undo -and $Leaving.Count) { Write-Text "Deactivate $($Leaving -join ', ')" }
    $force = if (-not $Undo -and @($Steps | Where-Object { $_.Marks -contains 'ignore-constraints' }).Count) { ' -IgnoreConstraints' }
    Write-Text "Nothing was changed. Run this again with -Apply$force."
}

# Nothing changes until every check has passed.
function Invoke-Schedule {
    foreach ($note in $Facts.note) { Write-Text $note }
    $leaving = @(if (-not $KeepNodes) { $Facts.deactivate })
    if (-not $Apply) { Write-Steps $leaving; return }
    Resolve-Partitions
    Find-Positions
    $todo, $settings = @(Get-Remaining), (Get-Settings)
    Assert-Steps $todo $leaving $settings
    if ($todo.Count -and -not $AllowBalancer) { Assert-Held $todo $settings }
    if ($todo.Count) { Assert-Health 0 }
    if ($Undo) { Set-Nodes $leaving 'Up' }
    foreach ($partition in $Partitions) {
        if (-not $partition.Seen.Lost -or $Undo) { continue }
        Write-Text "Recovering $($partition.Name) from quorum loss, which may lose data"
        $null = Repair-ServiceFabricPartition -PartitionId $partition.Guid -Force
    }
    $waves, $Pool = (Get-Waves $todo), (Open-Pool)
    try {
        for ($at = 0; $at -lt $waves.Count; $at++) {
            Write-Text "Wave $($at + 1) of $($waves.Count)"
            Invoke-Wave $waves[$at]
            Assert-Health $PatienceSeconds
        }
    } finally {
        if ($Pool) { $null = $Pool.BeginClose($null, $null) }
    }
    if (-not $Undo) { Set-Nodes $leaving 'Disabled' }
    Write-Text "Done.$(if ($todo.Count -and -not $AllowBalancer) { ' Release the balancer when you are ready.' })"
}
{% endraw %}
{{ data }}
Invoke-Schedule
