//! The sections of the fabric settings, and the parameters of the two that steer placement.

use super::Fields;

const PACK: &str = "use `--minimize nodes` to pack";
const PER_TYPE: &str = "the cluster's thresholds apply to every node type";
const AS_TRUE: &str = "plans are made as if it were true";
const AS_FALSE: &str = "plans are made as if it were false";
const BALANCE: &str = "`imbalance` has its own measure of balance";

/// Sections that bear on placement and are left out, with what happens instead.
pub(in crate::fabric) const UNMODELLED_SECTIONS: [(&str, &str); 19] = [
    ("DefragmentationMetrics", PACK),
    ("DefragmentationMetricsPercentOrNumberOfEmptyNodesTriggeringThreshold", PACK),
    ("DefragmentationEmptyNodeDistributionPolicy", PACK),
    ("DefragmentationEmptyNodeWeight", PACK),
    ("DefragmentationScopedAlgorithmEnabled", PACK),
    ("MetricEmptyNodeThresholds", PACK),
    ("PlacementStrategy", PACK),
    ("PlacementHeuristicIncomingLoadFactor", PACK),
    ("PlacementHeuristicEmptySpacePercent", PACK),
    ("ReservedLoadPerNode", "no room is kept free for it"),
    ("MetricBalancingThresholdsPerNodeType", PER_TYPE),
    ("MetricActivityThresholdsPerNodeType", PER_TYPE),
    ("MetricLoadStickinessForSwap", "a primary's load follows its role"),
    ("UserServiceMetricCapacities", "capacities are read from the node types"),
    ("NodeCapacities", "capacities are read from the node types"),
    ("NodeProperties", "properties are read from the node types"),
    ("NodeDomainIds", "domains are read from the nodes"),
    ("Votes", "seeds are read from the nodes"),
    ("MaximumInBuildReplicasPerNode", "give `quorate schedule` its own throttles"),
];

/// Any section may be added, for diagnostics. One with such a word in its name is taken to bear on placement.
pub(in crate::fabric) const TELLING_WORDS: [&str; 7] =
    ["metric", "placement", "defrag", "capacit", "balanc", "nodebuffer", "overbook"];
/// These have such a word, and no bearing.
pub(in crate::fabric) const IDLE_SECTIONS: [&str; 1] = ["MinLoadBalancingIntervalsPerNodeType"];

/// The idle ones time, trace or tune the cluster's own search, or apply only during an upgrade.
pub(in crate::fabric) const BALANCER: Fields = Fields {
    owner: "the section `PlacementAndLoadBalancing`",
    read: "FaultDomainEnabled UpgradeDomainEnabled QuorumBasedLogicAutoSwitch
        QuorumBasedReplicaDistributionPerFaultDomains QuorumBasedReplicaDistributionPerUpgradeDomains
        FaultDomainConstraintPriority UpgradeDomainConstraintPriority PlacementConstraintPriority
        CapacityConstraintPriority AffinityConstraintPriority ScaleoutCountConstraintPriority
        ApplicationCapacityConstraintPriority PreferredPrimaryDomainsConstraintPriority NodeTaggingConstraintPriority
        NodeTaggingEnabled UseMoveCostReports SwapCost MoveCostZeroValue MoveCostLowValue MoveCostMediumValue
        MoveCostHighValue UseSeparateSecondaryLoad CpuCoresMetricWeight MemoryInMBMetricWeight",
    unmodelled: &[
        ("LoadBalancingEnabled", "true", AS_TRUE),
        ("ConstraintCheckEnabled", "true", AS_TRUE),
        ("PartiallyPlaceServices", "true", AS_TRUE),
        ("PlaceChildWithoutParent", "true", AS_TRUE),
        ("AllowHigherChildTargetReplicaCountForAffinity", "true", AS_TRUE),
        ("MoveParentToFixAffinityViolation", "true", AS_TRUE),
        ("MoveExistingReplicaForPlacement", "true", AS_TRUE),
        ("ValidatePrimaryPlacementConstraintOnPromote", "true", AS_TRUE),
        ("IgnoreCostInScoring", "false", AS_FALSE),
        ("InBuildThrottlingEnabled", "false", AS_FALSE),
        ("SwapPrimaryThrottlingEnabled", "false", AS_FALSE),
        ("UseDefaultLoadForServiceOnEveryNode", "false", AS_FALSE),
        ("DummyPLBEnabled", "false", AS_FALSE),
        ("SubclusteringEnabled", "false", BALANCE),
        ("SeparateBalancingStrategyPerNodeType", "false", BALANCE),
        ("LocalBalancingThreshold", "0", BALANCE),
        ("LocalDomainWeight", "0.25", BALANCE),
    ],
    idle: "AutoDetectAvailableResources CpuPercentageNodeCapacity MemoryPercentageNodeCapacity
        EnforceUserServiceMetricCapacities EnableServiceSensitivity PreferredLocationConstraintPriority
        BlockNodeInUpgradeConstraintPriority PreferUpgradedUDs PreventTransientOvercommit ValidatePlacementConstraint
        PlacementConstraintValidationCacheSize UseCRMPublicName PLBRefreshGap PLBHealthEventTTL PLBActionRetryTimes
        MaxMovementHoldingTime MaxMovementExecutionTime IsTestMode SplitDomainEnabled PrintRefreshTimers
        InitialRandomSeed YieldDurationPer10ms MoveCostOffset ScoreImprovementThreshold
        AllowedBalancingScoreDifference UseScoreInConstraintCheck EnablePreferredSwapSolutionInConstraintCheck
        InterruptBalancingForAllFailoverUnitUpdates UseBatchPlacement PlacementReplicaCountPerBatch
        IsAffinityBidirectional MoveParentToFixAffinityViolationTransitionPercentage UseSeparateSecondaryMoveCost
        *UseSeparateAuxiliary *Interval *Timeout *DelayAfter *Throttl *Trace *Tracing *ReportLimit *ReportingPolicy
        *ListLimit *Temperature *Iterations *PopulationSize *Probability *LoadDecay *MaxPercentageToMove *PerfTest
        *InBoost *Defragmentation *ForUpgrade *DuringUpgrade *DuringApplicationUpgrade *DuringSingletonUpgrade
        *RelaxConstraint *ConstraintsForPlacement *RelaxUnlimited",
};

/// The idle ones are waits, and the failover manager's own storage and threads.
pub(in crate::fabric) const FAILOVER_MANAGER: Fields = Fields {
    owner: "the section `FailoverManager`",
    read: "TargetReplicaSetSize MinReplicaSetSize PlacementConstraints",
    unmodelled: &[
        ("ClusterPauseThreshold", "1", "plans are made however few nodes are up"),
        ("DummyPLBEnabled", "false", AS_FALSE),
    ],
    idle: "ExpectedClusterSize IsTestMode AllowNodeStateRemovedForSeedNode UserMaxStandByReplicaCount
        MaxActionsPerIteration MaxLoadUpdateBatchSize MaxParallelLoadUpdates *Duration *Interval *Timeout *TimeLimit
        *ThreadCount *Store *ServiceLookupTable *DuringUpgrade *AfterUpgrade *SafetyCheck *HealthReport",
};
