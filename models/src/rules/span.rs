//! Rule `span`: each partition of a service is in at least so many domains.
//!
//! A replica that the partition lacks could still go to a further domain, so it counts as one. That makes the rule a
//! limit on *repeats*, the replicas beyond the first in each domain, which leaving a replica unplaced never breaks.

use std::sync::Arc;

use super::tally::tally;
use crate::grouping::Groupings;
use crate::limits::MAX_SPANS;
use crate::validation::Result;
use crate::violation::Facts;
use crate::{Coupling, Finding, Grouping, PartitionId, Problem, Renumbered, Replica, Target, counted};

/// One entry of a service's `span`, for one of its partitions.
#[derive(Clone, Debug)]
pub struct Span {
    /// The partition.
    pub member: PartitionId,
    /// The domains that it spans.
    pub grouping: Arc<Grouping>,
    /// How many it may lack, as its violation may stay.
    pub allowed: u64,
    at_least: u32,
    target: u32,
}

impl Span {
    /// The most repeats among `count` replicas, without the allowance. It changes only with a surplus.
    #[inline]
    pub fn most_repeats(&self, problem: &Problem, count: u32) -> u32 {
        self.target.max(problem.partitions[self.member].wanted).max(count) - self.at_least
    }

    /// How many more domains `replicas` would have to be in.
    pub(super) fn lacking(&self, problem: &Problem, replicas: &[Replica]) -> u64 {
        let held = tally(replicas.iter().map(|replica| self.grouping.domain_of(replica.node))).len();
        ((replicas.len() - held) as u64).saturating_sub(self.most_repeats(problem, replicas.len() as u32).into())
    }

    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Option<Self> {
        Some(Self { member: kept.first()?.new, ..self.clone() })
    }

    /// What a cause says of the rule.
    pub(super) fn describe_limit(&self, problem: &Problem) -> String {
        let (service, values) = (&problem.service_of(self.member).name, counted(self.at_least as usize, "value"));
        format!("a partition of {service} spans at least {values} of `{}`", self.grouping.property)
    }
}

/// Validates each service's `span`, and returns a coupling for each partition and each entry that can bind.
pub(super) fn build(problem: &Problem, groupings: &mut Groupings) -> Result<Vec<Coupling>> {
    let mut couplings = Vec::new();
    for (index, (written, service)) in problem.description.services.iter().zip(&problem.services).enumerate() {
        for (position, entry) in written.span.iter().enumerate() {
            let locate = |finding: Finding| finding.in_item("span", position).in_item("services", index);
            let (at_least, refuse) = (entry.at_least, |message: String| Err(locate(Finding::new(message))));
            let target = match service.target {
                _ if position == MAX_SPANS => return refuse(format!("`span` has at most {MAX_SPANS} entries")),
                Target::EveryNode => return refuse("a target of -1 asks for every eligible node already".into()),
                Target::Count(target) if at_least > target => {
                    return refuse(format!("at least {at_least} is above the target of {target}"));
                }
                Target::Count(target) => target,
            };
            let grouping = groupings.by(problem, &entry.across).map_err(|finding| locate(finding.under("across")))?;
            let span = |member| Span { member, grouping: Arc::clone(&grouping), allowed: 0, at_least, target };
            let members = service.partitions.clone().filter(|_| at_least > 1).map(PartitionId::new);
            couplings.extend(members.map(span).map(Coupling::Span));
        }
    }
    Ok(couplings)
}

pub(super) fn describe(Facts { problem, violation, found, .. }: &Facts) -> String {
    let Some(Coupling::Span(rule)) = violation.coupling.map(|id| &problem.couplings()[id]) else {
        return "a partition spans too few domains".into();
    };
    let (partition, Span { at_least, grouping, .. }) = (problem.partition_name(rule.member), rule);
    format!("{partition} must span {at_least} values of `{}`, and lacks {found}", grouping.property)
}
