//! The rules of legal layouts. Each file has a rule's data, its validation, its check and its words.
//!
//! This file lists them: every [`Rule`] by name, and every [`Coupling`] with what the rest of the program asks of it.

pub(crate) mod affinity;
pub(crate) mod avoid;
mod budget;
pub(crate) mod capacity;
pub(crate) mod ceilings;
pub(crate) mod eligibility;
pub(crate) mod group;
mod near;
pub(crate) mod primary;
pub(crate) mod quota;
pub(crate) mod sharing;
pub(crate) mod size;
mod span;
pub(crate) mod spread;
pub(crate) mod survival;
mod tally;
pub(crate) mod transient;

use std::fmt;

pub use affinity::{Affinity, AffinityPair, check_affinity};
pub use avoid::Avoidance;
pub use capacity::Capacity;
pub use group::{Group, GroupMembers, GroupMetric};
pub use near::Nearness;
pub use quota::{Quota, QuotaId};
pub use sharing::Residents;
pub use size::Target;
pub use span::Span;
pub use spread::DomainShares;
pub use transient::ArrivalLimits;

use crate::grouping::Groupings;
use crate::validation::{Names, Result};
use crate::violation::Facts;
use crate::{NodeId, PartitionId, Problem, Renumbered, Replica};

/// Defines [`Rule`] from a table of each variant, its name, and the function that words a violation of it.
macro_rules! rules {
    ($($(#[$doc:meta])* $rule:ident = $name:literal => $describe:path,)*) => {
        /// A rule of legal layouts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $($(#[$doc])* $rule,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            /// Its name in files and messages.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                }
            }

            pub(crate) fn describe(self, facts: &Facts) -> String {
                match self {
                    $(Self::$rule => $describe(facts),)*
                }
            }
        }
    };
}

rules! {
    /// Every replica is on a node that its service may use.
    Eligibility = "eligibility" => eligibility::describe_eligibility,
    /// A node holds at most one replica of a partition.
    OnePerNode = "one-per-node" => eligibility::describe_one_per_node,
    /// No replica arrives on a node where its partition runs today.
    Arrival = "arrival" => eligibility::describe_arrival,
    /// A partition has at most its target.
    Size = "size" => size::describe_size,
    /// No running replica is dropped, except the surplus.
    Survival = "survival" => survival::describe_survival,
    /// A stateful partition with replicas has one primary: a running replica, if it has any.
    Primary = "primary" => primary::describe_primary,
    /// The service's rule holds in the fault domain tree.
    FaultDomain = "fault-domain" => spread::describe,
    /// The service's rule holds in the upgrade domain tree.
    UpgradeDomain = "upgrade-domain" => spread::describe,
    /// No node's load passes its total limit.
    Capacity = "capacity" => capacity::describe,
    /// The moves are within the budget, in their cost and in their number.
    Budget = "budget" => ceilings::describe,
    /// No node uses more of a capacity than `maxUtilisation`.
    Utilisation = "utilisation" => ceilings::describe,
    /// A partition with replicas has at least its minimum.
    Minimum = "minimum" => size::describe_minimum,
    /// A new partition gets all of its replicas or none.
    AllOrNothing = "all-or-nothing" => size::describe_all_or_nothing,
    /// The primary is in a preferred domain.
    PreferredPrimary = "preferred-primary" => primary::describe_preferred_primary,
    /// A child's replicas follow its parent's.
    Affinity = "affinity" => affinity::describe,
    /// A paused node keeps its replicas and their roles.
    Paused = "paused" => survival::describe_paused,
    /// With `target: -1`, instances never move, and those on eligible nodes stay.
    EveryNode = "every-node" => survival::describe_every_node,
    /// An application uses at most its maximum of nodes.
    MaximumNodes = "maximum-nodes" => group::describe_maximum_nodes,
    /// An application's load is within its capacity, on each node and in all.
    ApplicationCapacity = "application-capacity" => group::describe_capacity,
    /// A single-instance service has one activation.
    SingleInstance = "single-instance" => size::describe_single_instance,
    /// No replica is on a cluster that is not joined.
    NotJoined = "not-joined" => eligibility::describe_not_joined,
    /// A node with a replica of a service holds only so many replicas of each service that it avoids.
    Avoid = "avoid" => avoid::describe,
    /// A pinned replica stays on its node.
    Pinned = "pinned" => survival::describe_pinned,
    /// So many of a partition's replicas are on the nodes that match each of its service's quotas.
    Quota = "quota" => quota::describe,
    /// Each replica shares a domain with each partition of the services that it is to be near.
    Near = "near" => near::describe,
    /// A partition is in at least so many domains.
    Span = "span" => span::describe,
    /// In a transient metric, what arrives on a node fits beside all that is there today.
    Transient = "transient" => transient::describe,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One instance of a rule that joins partitions, so that none of them can be placed without regard to the others.
///
/// Taking a member away whole must never break it: explanations solve some partitions without the rest, and take what
/// is impossible for those to be impossible for all. Match on it without a wildcard arm, so that the compiler names
/// every place that a new rule must reach.
#[derive(Clone, Debug)]
pub enum Coupling {
    /// An application group or a shared package.
    Group(GroupMembers),
    /// A child partition that follows its parent.
    Affinity(AffinityPair),
    /// A service that limits another on its nodes.
    Avoid(Avoidance),
    /// A partition that needs another in each of its domains.
    Near(Nearness),
    /// A partition that must be in several domains. It joins no others, but no flow can state it.
    Span(Span),
    /// The partitions that share the room for arrivals in the transient metrics.
    Transient(ArrivalLimits),
}

/// How a coupling binds its members. That is all that the checker, explanations, schedules and heuristics know of it.
///
/// They match on it without a wildcard arm. So a new rule of one of these forms needs no change there, and a new form
/// does not compile until each of them handles it.
#[derive(Clone, Copy, Debug)]
pub enum Form<'a> {
    /// The members' loads and hosts are added up, to be limited and charged for.
    Group(&'a GroupMembers),
    /// One partition follows another.
    Affinity(&'a AffinityPair),
    /// A sharing limit, by this rule: [`Coupling::breach_on_node`] says which members may be on one node together.
    Sharing(Rule),
    /// A demand, by this rule, on the domains of one or two members: [`Problem::check_placements`] judges it quickly.
    Domains(Rule),
    /// A limit on the load that arrives on each node. A member that stays as it is takes no part.
    Arrivals(&'a ArrivalLimits),
}

/// Validates the rules that join partitions, once `problem` has its services. Groups must stay first.
pub(crate) fn build_couplings(
    problem: &Problem,
    services: &Names,
    memberships: &[group::Membership],
) -> Result<Vec<Coupling>> {
    let mut couplings = group::list_members(problem, memberships);
    couplings.extend(affinity::build(problem, services)?);
    couplings.extend(avoid::build(problem, services)?);
    let mut groupings = Groupings::default();
    couplings.extend(near::build(problem, services, &mut groupings)?);
    couplings.extend(span::build(problem, &mut groupings)?);
    Ok(couplings)
}

impl Coupling {
    /// The partitions that it joins, each once.
    #[inline]
    pub fn members(&self) -> &[PartitionId] {
        match self {
            Self::Group(group) => &group.partitions,
            Self::Affinity(pair) => &pair.members,
            Self::Avoid(rule) => &rule.members,
            Self::Near(rule) => &rule.members,
            Self::Span(rule) => std::slice::from_ref(&rule.member),
            Self::Transient(limits) => &limits.members,
        }
    }

    /// How it binds them.
    #[inline]
    pub fn form(&self) -> Form<'_> {
        match self {
            Self::Group(group) => Form::Group(group),
            Self::Affinity(pair) => Form::Affinity(pair),
            Self::Avoid(_) => Form::Sharing(Rule::Avoid),
            Self::Near(_) => Form::Domains(Rule::Near),
            Self::Span(_) => Form::Domains(Rule::Span),
            Self::Transient(limits) => Form::Arrivals(limits),
        }
    }

    /// For a sharing limit that the `residents` of `node` break: the replicas that it counts there, and the most allowed.
    ///
    /// `residents` has the partition of each replica, in any order, and may include some that are no members. One more
    /// resident must never lessen a breach, and the partitions of one service must count alike.
    #[inline]
    pub fn breach_on_node(&self, node: NodeId, residents: &[PartitionId]) -> Option<(u64, u64)> {
        match self {
            Self::Group(_) | Self::Affinity(_) | Self::Near(_) | Self::Span(_) | Self::Transient(_) => None,
            Self::Avoid(rule) => rule.breach_on_node(node, residents),
        }
    }

    /// For a demand on domains: how many its members lack where `placement_of` has them, and how many they may.
    pub(crate) fn lacking_domains<'a>(
        &self,
        problem: &Problem,
        placement_of: impl Fn(PartitionId) -> &'a [Replica],
    ) -> (u64, u64) {
        match self {
            Self::Group(_) | Self::Affinity(_) | Self::Avoid(_) | Self::Transient(_) => (0, 0),
            Self::Near(rule) => {
                (rule.lacking(placement_of(rule.members[0]), placement_of(rule.members[1])), rule.allowed)
            }
            Self::Span(rule) => (rule.lacking(problem, placement_of(rule.member)), rule.allowed),
        }
    }

    /// A partition of the service that states it and one of the service that it names, if a breach is to name both.
    pub fn parties(&self) -> Option<[PartitionId; 2]> {
        match self {
            Self::Group(_) | Self::Affinity(_) | Self::Transient(_) => None,
            Self::Avoid(rule) => Some([rule.avoiding.start, rule.avoided.start]),
            Self::Near(rule) => Some(rule.members),
            Self::Span(rule) => Some([rule.member; 2]),
        }
    }

    /// The coupling in a subproblem that has only the `kept` members, which are in order. `None` if it cannot bind there.
    pub(crate) fn restricted_to(&self, kept: &[Renumbered]) -> Option<Self> {
        match self {
            Self::Group(group) => Some(Self::Group(group.restricted_to(kept))),
            Self::Affinity(pair) => pair.restricted_to(kept).map(Self::Affinity),
            Self::Avoid(rule) => rule.restricted_to(kept).map(Self::Avoid),
            Self::Near(rule) => rule.restricted_to(kept).map(Self::Near),
            Self::Span(rule) => rule.restricted_to(kept).map(Self::Span),
            Self::Transient(limits) => Some(Self::Transient(limits.restricted_to(kept))),
        }
    }

    /// What it asks under `rule`, one of its [rules](Coupling::rules), as clauses for the cause of a conflict.
    pub fn describe_limits(&self, problem: &Problem, rule: Rule) -> Vec<String> {
        match self {
            Self::Group(group) => group::describe_limits(problem, group.id, rule),
            Self::Affinity(_) => vec![affinity::DEMAND.into()],
            Self::Avoid(own) => vec![own.describe_limit(problem)],
            Self::Near(own) => vec![own.describe_limit(problem)],
            Self::Span(own) => vec![own.describe_limit(problem)],
            Self::Transient(own) => vec![own.describe_limit(problem)],
        }
    }
}
