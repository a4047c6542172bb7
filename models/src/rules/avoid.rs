//! Rule `avoid`: a node with a replica of one service holds only so many replicas of another.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::build::replica_count;
use crate::limits::{MAX_AVOID_REPLICAS, MAX_AVOID_RULES};
use crate::validation::{Names, Result};
use crate::violation::Facts;
use crate::{Coupling, Finding, NodeId, PartitionId, Problem, Renumbered, counted, description};

/// One entry of a service's `avoid`. It counts the replicas of all partitions of a service together.
#[derive(Clone, Debug)]
pub struct Avoidance {
    /// The partitions of the service that states the rule. There is at least one.
    pub avoiding: Range<PartitionId>,
    /// The partitions of the service that it names, which may be the same. There is at least one.
    pub avoided: Range<PartitionId>,
    /// The most avoided replicas on a node with an avoiding one. If a service avoids itself, this includes the first.
    pub limit: u64,
    /// The partitions of both, in order.
    pub(super) members: Box<[PartitionId]>,
    /// The nodes that have a higher limit, as their violation may stay.
    allowances: BTreeMap<NodeId, u64>,
}

impl Avoidance {
    /// `None` if either service has no partitions, so that the rule cannot bind.
    fn new(avoiding: Range<usize>, avoided: Range<usize>, limit: u64) -> Option<Self> {
        if avoiding.is_empty() || avoided.is_empty() {
            return None;
        }
        let mut members: Vec<_> = avoiding.clone().chain(avoided.clone()).map(PartitionId::new).collect();
        members.sort();
        members.dedup();
        let ids = |range: Range<usize>| PartitionId::new(range.start)..PartitionId::new(range.end);
        let (members, allowances) = (members.into(), BTreeMap::new());
        Some(Self { avoiding: ids(avoiding), avoided: ids(avoided), limit, members, allowances })
    }

    /// The most avoided replicas on `node`, if it has an avoiding one.
    #[inline]
    pub fn limit_on(&self, node: NodeId) -> u64 {
        self.allowances.get(&node).copied().unwrap_or(self.limit)
    }

    /// Whether some node has a higher limit than the rule states.
    pub fn has_allowances(&self) -> bool {
        !self.allowances.is_empty()
    }

    pub(crate) fn allow(&mut self, node: NodeId, limit: u64) {
        self.allowances.insert(node, limit);
    }

    /// Whether the service avoids itself.
    #[inline]
    pub fn is_reflexive(&self) -> bool {
        self.avoiding == self.avoided
    }

    /// The avoided replicas among the `residents` of `node` and their limit, if they break it.
    #[inline]
    pub(super) fn breach_on_node(&self, node: NodeId, residents: &[PartitionId]) -> Option<(u64, u64)> {
        let found = residents.iter().filter(|resident| self.avoided.contains(resident)).count() as u64;
        let limit = self.limit_on(node);
        let is_broken = found > limit && residents.iter().any(|resident| self.avoiding.contains(resident));
        is_broken.then_some((found, limit))
    }

    /// The rule in a subproblem, which needs a partition of each service. Those of one service stay consecutive there.
    pub(super) fn restricted_to(&self, kept: &[Renumbered]) -> Option<Self> {
        let renumber = |old: &Range<PartitionId>| {
            let mut new = kept.iter().filter(|member| old.contains(&member.old)).map(|member| member.new.index());
            new.next().map(|first| first..new.next_back().unwrap_or(first) + 1)
        };
        let rule = Self::new(renumber(&self.avoiding)?, renumber(&self.avoided)?, self.limit)?;
        Some(Self { allowances: self.allowances.clone(), ..rule })
    }

    /// What a cause says of the rule.
    pub(super) fn describe_limit(&self, problem: &Problem) -> String {
        let [service, other] = [&self.avoiding, &self.avoided].map(|range| &problem.service_of(range.start).name);
        let most = if self.limit == 0 {
            "no replica".into()
        } else {
            format!("at most {}", counted(self.limit as usize, "replica"))
        };
        if self.is_reflexive() {
            format!("a node holds {most} of {service}")
        } else {
            format!("a node with {service} holds {most} of {other}")
        }
    }
}

/// Validates each service's `avoid`, and returns a coupling for each entry that can bind.
pub(super) fn build(problem: &Problem, services: &Names) -> Result<Vec<Coupling>> {
    let written = &problem.description.services;
    if written.iter().all(|service| service.avoid.is_empty()) {
        return Ok(Vec::new());
    }
    let sizes: Vec<u64> = written.iter().map(|service| replica_count(service, problem.nodes.len())).collect();
    let (mut couplings, mut rules, mut covered) = (Vec::new(), 0, 0);
    for (index, service) in written.iter().enumerate() {
        let mut positions = FxHashMap::default();
        for (position, entry) in service.avoid.iter().enumerate() {
            let locate = |finding: Finding| finding.in_item("avoid", position).in_item("services", index);
            let other = services.find(&entry.service).map_err(|finding| locate(finding.under("service")))?;
            if let Some(first) = positions.insert(other, position) {
                return Err(locate(named_twice(entry, first)));
            }
            rules += 1;
            covered += sizes[index] + if other == index { 0 } else { sizes[other] };
            check_size(rules, covered).map_err(locate)?;
            let [avoiding, avoided] = [index, other].map(|at| problem.services[at].partitions.clone());
            let limit = u64::from(entry.at_most) + u64::from(other == index);
            couplings.extend(Avoidance::new(avoiding, avoided, limit).map(Coupling::Avoid));
        }
    }
    Ok(couplings)
}

fn named_twice(entry: &description::Avoid, first: usize) -> Finding {
    let finding = Finding::new(format!("`{}` is already named by avoid[{first}]", entry.service));
    finding.help("keep the entry with the lower `atMost`").under("service")
}

/// Refuses too many `rules`, or too many replicas `covered` by them. The checker reads each once for each of its rules.
fn check_size(rules: u64, covered: u64) -> Result<()> {
    let past = |limit, things| Finding::new(format!("this takes the problem past its limit of {limit} {things}"));
    if rules > MAX_AVOID_RULES {
        return Err(past(MAX_AVOID_RULES, "`avoid` rules"));
    }
    if covered > MAX_AVOID_REPLICAS {
        let finding = past(MAX_AVOID_REPLICAS, "replicas under `avoid` rules");
        return Err(finding.help("each rule counts the replicas of both its services"));
    }
    Ok(())
}

pub(super) fn describe(Facts { problem, violation, node, found, limit, .. }: &Facts) -> String {
    let [service, other] = [violation.service_name(problem), violation.other_service_name(problem)]
        .map(|name| name.map_or("", |name| name));
    let found = counted(*found as usize, "replica");
    if service == other {
        format!("{service} has {found} on {node}; it avoids itself, and its limit for a node is {limit}")
    } else {
        format!("{service} shares {node} with {found} of {other}, which it avoids; its limit is {limit}")
    }
}
