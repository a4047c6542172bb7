//! A quick guess at a layout after a loss: rebuild the lost replicas, and disturb little else.
//!
//! It proves nothing. The checker judges what it returns.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quorate_models::{
    CountRange, Layout, MetricId, NodeId, PartitionId, Placement, Problem, Replica, Tree, check_partition,
};

use crate::operate::ledger::{Charge, Ledger};

/// The nodes with room that are compared for one replica.
const CHOICES: usize = 6;
/// The survivors that each try for one partition moves, and whether it may overload a node for now.
const TRIES: [(usize, bool); 10] =
    [(0, false), (0, false), (1, false), (0, true), (0, true), (1, true), (1, true), (2, true), (2, true), (3, true)];
/// Past this many failures the guess is poor, and the solver had better start.
const MOST_FAILURES: usize = 64;

struct Refit<'a> {
    problem: &'a Problem,
    ledger: Ledger<'a>,
    random: fastrand::Rng,
    /// Whether a replica may go where it has no room, for smaller ones to make way afterwards.
    overloads: bool,
}

pub(super) fn refit(problem: &Problem) -> Layout {
    let mut layout = Layout::today(problem);
    let mut refit =
        Refit { problem, ledger: Ledger::new(problem, &layout), random: fastrand::Rng::with_seed(0), overloads: false };
    let lacks_primary = |id: PartitionId| problem.service_of(id).stateful && problem.partitions[id].primary.is_none();
    let is_short = |id: PartitionId| layout.placements[id].len() < problem.partitions[id].wanted as usize;
    let mut damaged: Vec<_> = problem.partition_ids().filter(|&id| is_short(id) || lacks_primary(id)).collect();
    // Parents go first, as children follow them; then large replicas, while there is room for them.
    damaged.sort_by_cached_key(|&id| {
        let size: u64 =
            problem.load(problem.partitions[id].fresh.primary).iter().map(|&amount| u64::from(amount)).sum();
        (problem.service_of(id).affinity.is_some(), Reverse(size))
    });
    let mut failures = 0;
    for id in damaged {
        match refit.mend(id, &layout) {
            Some(placement) => layout.placements[id] = placement,
            None if failures == MOST_FAILURES => return layout,
            None => failures += 1,
        }
    }
    refit.relieve(&mut layout);
    layout
}

impl Refit<'_> {
    fn mend(&mut self, id: PartitionId, layout: &Layout) -> Option<Placement> {
        let new = Replica { node: NodeId(0), origin: None, primary: false };
        TRIES.into_iter().find_map(|(uprooted, overloads)| {
            let mut staying = layout.placements[id].clone();
            let missing = (staying.len()..self.problem.partitions[id].wanted as usize).map(|_| new);
            self.random.shuffle(&mut staying);
            let homeless = staying.drain(..uprooted.min(staying.len())).chain(missing).collect();
            self.overloads = overloads;
            self.replace(id, layout, staying, homeless)
        })
    }

    /// Moves replicas off each overloaded node, those first that relieve it most.
    fn relieve(&mut self, layout: &mut Layout) {
        let problem = self.problem;
        let overloaded = |node| Some((node, (self.overload(node)?, Vec::new())));
        let mut residents: BTreeMap<NodeId, (MetricId, Vec<_>)> = problem.node_ids().filter_map(overloaded).collect();
        if residents.is_empty() {
            return;
        }
        for (id, placement) in problem.partition_ids().zip(&layout.placements) {
            for &replica in placement.iter().filter(|_| problem.service_of(id).affinity.is_none()) {
                if let Some((metric, list)) = residents.get_mut(&replica.node) {
                    list.push((Reverse(problem.load(problem.partitions[id].load_of(replica))[*metric]), id, replica));
                }
            }
        }
        self.overloads = false;
        for (node, (_, mut list)) in residents {
            list.sort_unstable();
            for (_, id, replica) in list {
                if self.overload(node).is_none() {
                    break;
                }
                let staying = layout.placements[id].iter().copied().filter(|&other| other != replica).collect();
                if let Some(placement) = self.replace(id, layout, staying, [replica].into_iter().collect()) {
                    layout.placements[id] = placement;
                }
            }
            if self.overload(node).is_some() {
                return;
            }
        }
    }

    fn overload(&self, node: NodeId) -> Option<MetricId> {
        let total = |metric: MetricId| self.problem.nodes[node].capacities[metric]?.total;
        self.problem
            .metric_ids()
            .find(|&metric| total(metric).is_some_and(|total| self.ledger.on(node)[metric] > total))
    }

    /// A placement that keeps the partition's own rules, entered in the ledger in place of the one in `layout`.
    fn replace(
        &mut self,
        id: PartitionId,
        layout: &Layout,
        staying: Placement,
        homeless: Placement,
    ) -> Option<Placement> {
        let current = &layout.placements[id];
        let parent = self.problem.service_of(id).affinity.map(|affinity| &layout.placements[affinity.parent]);
        self.ledger.remove(&self.charges(id, current));
        let placed = self.place(id, staying, homeless, parent).filter(|placement| {
            let mut violations = Vec::new();
            check_partition(self.problem, id, placement, &mut violations);
            violations.is_empty()
        });
        self.ledger.add(&self.charges(id, placed.as_ref().unwrap_or(current)));
        placed
    }

    /// Adds the `homeless` to `placement`, and a primary if it lacks one.
    fn place(
        &mut self,
        id: PartitionId,
        mut placement: Placement,
        mut homeless: Placement,
        parent: Option<&Placement>,
    ) -> Option<Placement> {
        let (problem, own) = (self.problem, &self.problem.partitions[id]);
        if problem.service_of(id).stateful && placement.iter().chain(&homeless).all(|replica| !replica.primary) {
            let aligned = parent.and_then(|parent| parent.iter().find(|replica| replica.primary));
            let can_lead = |replica: &&mut Replica| {
                let promoted = Replica { primary: true, ..**replica };
                let has_room = self.overloads || self.ledger.fullness(replica.node, own.load_of(promoted)) <= 1.0;
                has_room && problem.may_take_role(id, promoted) && aligned.is_none_or(|at| at.node == replica.node)
            };
            let mut candidates = placement.iter_mut().filter(can_lead);
            candidates.next().or(homeless.first_mut())?.primary = true;
        }
        let mut quotas = Tree::BOTH.map(|tree| problem.domain_limits(id, tree, own.wanted));
        placement.iter().for_each(|replica| take(problem, &mut quotas, replica.node));
        for replica in homeless {
            let node = self.choose(id, replica, &placement, parent, &quotas)?;
            take(problem, &mut quotas, node);
            placement.push(Replica { node, ..replica });
        }
        Some(placement)
    }

    /// The emptiest of a few nodes with room, among those in the domains that are furthest below their quota.
    fn choose(
        &mut self,
        id: PartitionId,
        replica: Replica,
        placed: &Placement,
        parent: Option<&Placement>,
        quotas: &[Vec<CountRange>; 2],
    ) -> Option<NodeId> {
        let (problem, count) = (self.problem, self.problem.nodes.len());
        let load = problem.partitions[id].load_of(replica);
        let is_wanted = |tree: Tree| quotas[tree].iter().skip(1).any(|range| range.low > 0);
        let wanted = Tree::BOTH.map(is_wanted);
        let start = self.random.usize(..count);
        let followed = parent.into_iter().flatten().map(|replica| replica.node);
        let (mut best, mut found): (Option<(usize, f64, NodeId)>, usize) = (None, 0);
        for node in followed.chain((start..count).chain(0..start).map(NodeId::new)) {
            let path = |tree: Tree| {
                problem.trees[tree].path(problem.nodes[node].domains[tree]).map(move |at| quotas[tree][at])
            };
            let is_open = Tree::BOTH.into_iter().flat_map(path).all(|range| range.high > 0)
                && problem.may_arrive(id, node)
                && problem.may_take_role(id, Replica { node, ..replica })
                && (problem.service_of(id).multiple_per_node || placed.iter().all(|other| other.node != node));
            let charge = Charge { partition: id, node, load, above: None };
            if !is_open || (!self.overloads && self.ledger.shortfall(&[charge]).is_some()) {
                continue;
            }
            if parent.is_some() {
                return Some(node);
            }
            let missed = Tree::BOTH.into_iter().filter(|&tree| wanted[tree] && path(tree).all(|range| range.low == 0));
            let rank = (missed.count(), self.ledger.fullness(node, load), node);
            best = best.filter(|best| *best <= rank).or(Some(rank));
            found += usize::from(rank.0 == 0);
            if found == CHOICES && !self.overloads {
                break;
            }
        }
        best.map(|(_, _, node)| node)
    }

    fn charges(&self, partition: PartitionId, placement: &Placement) -> Vec<Charge> {
        let load = |&replica| self.problem.partitions[partition].load_of(replica);
        placement
            .iter()
            .map(|replica| Charge { partition, node: replica.node, load: load(replica), above: None })
            .collect()
    }
}

/// Counts a replica on `node` against what each domain above it still needs and still allows.
fn take(problem: &Problem, quotas: &mut [Vec<CountRange>; 2], node: NodeId) {
    for tree in Tree::BOTH {
        for domain in problem.trees[tree].path(problem.nodes[node].domains[tree]) {
            let range = &mut quotas[tree][domain];
            *range = CountRange { low: range.low.saturating_sub(1), high: range.high.saturating_sub(1) };
        }
    }
}
