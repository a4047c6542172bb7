//! The kinds of rule, shortfall and remedy that a cause names.
//!
//! A plan may come from another tool or a later release, so each kind keeps a name that it does not know.

use quorate_models::Rule;
use serde::Deserialize;

use crate::named;

/// Something that a layout must satisfy.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub enum Condition {
    /// A rule of legal layouts.
    Rule(Rule),
    /// A partition has as many replicas as its target. A layout that falls short is still legal.
    Target,
    /// A name that this release does not know, as the file had it.
    Other(String),
}

impl Condition {
    /// Its name in files and summaries.
    pub fn name(&self) -> &str {
        match self {
            Self::Rule(rule) => rule.name(),
            Self::Target => "target",
            Self::Other(name) => name,
        }
    }
}

impl From<String> for Condition {
    fn from(name: String) -> Self {
        let mut known = Rule::ALL.iter().copied().map(Self::Rule).chain([Self::Target]);
        known.find(|condition| condition.name() == name).unwrap_or(Self::Other(name))
    }
}

impl Default for Condition {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

named!(spell Condition);

named! {
    /// Why a service may not use a node.
    pub enum Ineligibility {
        /// The node takes only stateless services.
        StatelessOnly = "stateless-only",
        /// The node fails the constraint of the whole cluster.
        ClusterConstraint = "cluster-constraint",
        /// The node fails the placement constraint.
        Constraint = "constraint",
        /// The node is on the service's block list.
        Blocked = "blocked",
        /// The node lacks a required tag.
        Tags = "tags",
        /// The node is being emptied.
        Draining = "draining",
        /// The node is down.
        Down = "down",
        _ => Other,
    }
}

named! {
    /// What a shortfall counts.
    pub enum ShortfallKind {
        /// The replicas of each partition.
        Replicas = "replicas",
        /// Load on a set of nodes.
        Load = "load",
        /// The cost of the moves that cannot be avoided.
        MoveCost = "move-cost",
        /// The moves that cannot be avoided.
        Moves = "moves",
        /// Room on one node for one replica, within the budget.
        FreeLoad = "free-load",
        /// New replicas in all, within the budget.
        NewReplicas = "new-replicas",
        _ => Other,
    }
}

named! {
    /// What a remedy changes.
    pub enum RemedyKind {
        /// The cluster gets more nodes.
        AddNodes = "add-nodes",
        /// Some nodes get more capacity.
        RaiseCapacity = "raise-capacity",
        /// A service asks for fewer replicas.
        LowerTarget = "lower-target",
        /// A service takes the domain rule quorum-safe.
        UseQuorumSafe = "use-quorum-safe",
        /// A service takes the domain rule max-difference.
        UseMaxDifference = "use-max-difference",
        /// Nodes that are down, draining or paused take replicas again.
        BringUp = "bring-up",
        /// Nodes come off a service's block list.
        Unblock = "unblock",
        /// Pinned replicas may move.
        Unpin = "unpin",
        /// A quota asks for less, or allows more.
        LoosenQuota = "loosen-quota",
        /// The moves may cost more, or be more.
        RaiseBudget = "raise-budget",
        /// The nodes may be fuller.
        RaiseUtilisation = "raise-utilisation",
        /// A service no longer follows its parent.
        DropAffinity = "drop-affinity",
        /// An application may use more nodes.
        RaiseMaximumNodes = "raise-maximum-nodes",
        /// An application may carry more load.
        RaiseApplicationCapacity = "raise-application-capacity",
        _ => Other,
    }
}

impl Default for RemedyKind {
    fn default() -> Self {
        Self::Other(String::new())
    }
}
