//! How badly rules are broken, in a form in which "no worse" has a plain meaning.
//!
//! Each breach has a size. One layout is no worse than another if it has no breach that the other
//! lacks, and none that is larger.

use std::collections::BTreeMap;

use quorate_models::{
    CouplingId, DomainId, Layout, MetricId, NodeId, PartitionId, Problem, Replica, Report, Rule, Tree, Violation,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Breach {
    rule: Rule,
    partition: Option<PartitionId>,
    node: Option<NodeId>,
    metric: Option<MetricId>,
    coupling: Option<CouplingId>,
    /// For a domain rule, a level whose fullest domain is measured; 0 for the breach itself.
    level: u32,
}

/// The size of each breach in some violations.
#[derive(Clone, Default)]
pub(super) struct Harm {
    sizes: BTreeMap<Breach, u64>,
    /// The breaches of hard rules, how unevenly a broken fault domain rule is met, and the same for upgrade domains.
    pub(super) rank: [u64; 4],
}

impl Harm {
    pub(super) fn of_layout(problem: &Problem, layout: &Layout, report: &Report) -> Self {
        Self::new(problem, &report.violations, |id| &layout.placements[id])
    }

    pub(super) fn new<'a>(
        problem: &Problem,
        violations: &[Violation],
        placement: impl Fn(PartitionId) -> &'a [Replica],
    ) -> Self {
        let mut harm = Self::default();
        for &Violation { rule, partition, node, metric, coupling, amounts, .. } in violations {
            // The checker names only the first replica that strays from its parent.
            let breach =
                Breach { rule, partition, node: node.filter(|_| rule != Rule::Affinity), metric, coupling, level: 0 };
            let size = amounts.map_or(1, |(found, limit)| found.abs_diff(limit));
            *harm.sizes.entry(breach).or_default() += size;
            harm.rank[if rule == Rule::UpgradeDomain { 2 } else { 0 }] += size;
            let tree = [Rule::FaultDomain, Rule::UpgradeDomain].iter().position(|&each| each == rule);
            if let Some((tree, id)) = tree.map(|index| Tree::BOTH[index]).zip(partition) {
                harm.add_levels(problem, breach, tree, placement(id));
            }
        }
        harm
    }

    fn add_levels(&mut self, problem: &Problem, breach: Breach, tree: Tree, replicas: &[Replica]) {
        let domains = &problem.trees[tree];
        let mut held: Vec<DomainId> =
            replicas.iter().flat_map(|replica| domains.path(problem.nodes[replica.node].domains[tree])).collect();
        held.sort_unstable();
        for run in held.chunk_by(DomainId::eq) {
            let fullest = self.sizes.entry(Breach { level: domains.domains[run[0]].depth, ..breach }).or_default();
            *fullest = (*fullest).max(run.len() as u64);
            self.rank[1 + 2 * tree as usize] += (run.len() * (run.len() - 1)) as u64;
        }
    }

    pub(super) fn is_none(&self) -> bool {
        self.sizes.is_empty()
    }

    pub(super) fn is_no_worse_than(&self, other: &Self) -> bool {
        self.sizes.iter().all(|(breach, size)| other.sizes.get(breach).is_some_and(|before| size <= before))
    }
}
