//! Rule `near`: each replica of a service shares a domain with a replica of each partition of another.

use std::sync::Arc;

use super::tally::{sorted, tally};
use crate::grouping::Groupings;
use crate::limits::MAX_NEAR_PAIRS;
use crate::validation::{Names, Result};
use crate::violation::Facts;
use crate::{Coupling, Finding, Grouping, PartitionId, Problem, Renumbered, Replica, counted};

/// One partition that needs another nearby. It binds only while the other has replicas.
#[derive(Clone, Debug)]
pub struct Nearness {
    /// The partition that depends on the other, then that other.
    pub members: [PartitionId; 2],
    /// The domains within which they are near.
    pub grouping: Arc<Grouping>,
    /// In how many domains the first may be alone, as its violation may stay.
    pub allowed: u64,
}

impl Nearness {
    /// The domains that hold one of the `dependent` replicas, and none of the `needed` ones.
    pub(super) fn lacking(&self, dependent: &[Replica], needed: &[Replica]) -> u64 {
        let domain_of = |replica: &Replica| self.grouping.domain_of(replica.node);
        let (own, held) = (tally(dependent.iter().map(domain_of)), sorted(needed.iter().map(domain_of)));
        own.iter().filter(|(domain, _)| !held.is_empty() && held.binary_search(domain).is_err()).count() as u64
    }

    /// The rule in a subproblem, which needs both of its members.
    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Option<Self> {
        let new_id = |old| kept.iter().find(|member| member.old == old).map(|member| member.new);
        Some(Self { members: [new_id(self.members[0])?, new_id(self.members[1])?], ..self.clone() })
    }

    /// What a cause says of the rule.
    pub(super) fn describe_limit(&self, problem: &Problem) -> String {
        let [own, other] = self.members.map(|id| &problem.service_of(id).name);
        format!("each `{}` with {own} also has {other}", self.grouping.property)
    }
}

/// Validates each service's `near`, and returns a coupling for each pair of their partitions.
pub(super) fn build(problem: &Problem, services: &Names, groupings: &mut Groupings) -> Result<Vec<Coupling>> {
    let mut couplings = Vec::new();
    for (index, written) in problem.description.services.iter().enumerate() {
        for (position, entry) in written.near.iter().enumerate() {
            let locate = |finding: Finding| finding.in_item("near", position).in_item("services", index);
            let other = services.find(&entry.service).map_err(|finding| locate(finding.under("service")))?;
            if other == index {
                return Err(locate(Finding::new("a service cannot be near itself").under("service")));
            }
            let grouping = groupings.by(problem, &entry.within).map_err(|finding| locate(finding.under("within")))?;
            let [own, needed] = [index, other].map(|at| problem.services[at].partitions.clone().map(PartitionId::new));
            if couplings.len() + own.len() * needed.len() > MAX_NEAR_PAIRS {
                let message = format!("this takes the problem past its limit of {MAX_NEAR_PAIRS} pairs under `near`");
                return Err(locate(Finding::new(message).help("each partition pairs with each of the other service")));
            }
            let pair = |members| Coupling::Near(Nearness { members, grouping: Arc::clone(&grouping), allowed: 0 });
            couplings.extend(own.flat_map(|id| needed.clone().map(move |other| [id, other])).map(pair));
        }
    }
    Ok(couplings)
}

pub(super) fn describe(Facts { problem, violation, found, .. }: &Facts) -> String {
    let Some(Coupling::Near(rule)) = violation.coupling.map(|id| &problem.couplings()[id]) else {
        return "a partition is not near one that it needs".into();
    };
    let ([own, other], values) = (rule.members.map(|id| problem.partition_name(id)), counted(*found as usize, "value"));
    format!("{own} must be near {other}, and runs without it in {values} of `{}`", rule.grouping.property)
}
