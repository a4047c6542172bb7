//! The rules that a question may assume or lift, and that a cause cites.

use quorate_models::{MetricId, Objective, QuotaId, Rule, Tree, Violation};

use super::exclusion::Exclusion;

/// A rule, or a part of one, that can be lifted on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "a plain variant is the rule of its name")]
pub enum Assumption {
    /// One of the reasons behind rule `eligibility`.
    Excluded(Exclusion),
    /// Rule `one-per-node`, with `arrival`, which is the same rule during a move.
    OnePerNode,
    /// The domain rule in one tree.
    Spread(Tree),
    /// Every node's limit on one metric.
    Capacity(MetricId),
    /// The ceiling on `move-cost`, `moves` or `peak`. The last binds only the metrics whose capacity is assumed.
    Ceiling(Objective),
    Minimum,
    AllOrNothing,
    PreferredPrimary,
    Pinned,
    /// One end of the quota at one position, in each service that has it.
    Quota(QuotaId),
    /// `target: -1`: one instance on each node that is eligible today, and none elsewhere.
    EveryNode,
    /// One rule of the couplings, in all that have it.
    Coupling(Rule),
}

impl Assumption {
    /// Whether `violation`, or a row of the linear model with that origin, is about this assumption.
    pub fn covers(self, violation: &Violation) -> bool {
        match self {
            Self::Capacity(metric) => violation.rule == Rule::Capacity && violation.metric == Some(metric),
            Self::Ceiling(objective) => violation.objective == Some(objective),
            Self::Quota(quota) => violation.quota == Some(quota),
            _ => violation.rule == self.rule(),
        }
    }

    /// The rule that the checker names when it is broken.
    pub fn rule(self) -> Rule {
        match self {
            Self::Excluded(Exclusion::Paused) => Rule::Paused,
            Self::Excluded(Exclusion::NotJoined) => Rule::NotJoined,
            Self::Excluded(_) => Rule::Eligibility,
            Self::OnePerNode => Rule::OnePerNode,
            Self::Spread(Tree::Fault) => Rule::FaultDomain,
            Self::Spread(Tree::Upgrade) => Rule::UpgradeDomain,
            Self::Capacity(_) => Rule::Capacity,
            Self::Ceiling(objective) => objective.ceiling_rule(),
            Self::Minimum => Rule::Minimum,
            Self::AllOrNothing => Rule::AllOrNothing,
            Self::PreferredPrimary => Rule::PreferredPrimary,
            Self::Quota(_) => Rule::Quota,
            Self::Pinned => Rule::Pinned,
            Self::EveryNode => Rule::EveryNode,
            Self::Coupling(rule) => rule,
        }
    }
}
