//! A quick guess at a layout after a loss: rebuild the lost replicas, and disturb little else.
//!
//! It proves nothing. The checker judges what it returns.

use std::cmp::Reverse;

use quorate_models::{CountRange, Layout, NodeId, PartitionId, Placement, Problem, Replica, Tree, check_partition};

use crate::operate::ledger::{Charge, Ledger};

/// The nodes with room that are compared for one replica.
const CHOICES: usize = 6;
/// The tries for one partition. All but the first few also move survivors.
const TRIES: usize = 12;
const TRIES_IN_PLACE: usize = 3;
/// Past this many failures the guess is poor, and the solver had better start.
const MOST_FAILURES: usize = 64;

struct Refit<'a> {
    problem: &'a Problem,
    ledger: Ledger<'a>,
    random: fastrand::Rng,
}

pub(super) fn refit(problem: &Problem) -> Layout {
    let mut layout = Layout::today(problem);
    let mut refit = Refit { problem, ledger: Ledger::new(problem, &layout), random: fastrand::Rng::with_seed(0) };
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
            None if failures == MOST_FAILURES => break,
            None => failures += 1,
        }
    }
    layout
}

impl Refit<'_> {
    fn mend(&mut self, id: PartitionId, layout: &Layout) -> Option<Placement> {
        let today = &layout.placements[id];
        let parent = self.problem.service_of(id).affinity.map(|affinity| &layout.placements[affinity.parent]);
        self.ledger.remove(&self.charges(id, today));
        let mut violations = Vec::new();
        let mended = (0..TRIES).find_map(|round| {
            let placement = self.place(id, today, parent, round.saturating_sub(TRIES_IN_PLACE - 1).div_ceil(3))?;
            violations.clear();
            check_partition(self.problem, id, &placement, &mut violations);
            violations.is_empty().then_some(placement)
        });
        self.ledger.add(&self.charges(id, mended.as_ref().unwrap_or(today)));
        mended
    }

    /// Fills the partition up, and moves `uprooted` of its survivors.
    fn place(
        &mut self,
        id: PartitionId,
        today: &Placement,
        parent: Option<&Placement>,
        uprooted: usize,
    ) -> Option<Placement> {
        let (problem, own) = (self.problem, &self.problem.partitions[id]);
        let mut placement = today.clone();
        self.random.shuffle(&mut placement);
        let mut homeless: Placement = placement.drain(..uprooted.min(today.len())).collect();
        let new = Replica { node: NodeId(0), origin: None, primary: false };
        homeless.extend((today.len()..own.wanted as usize).map(|_| new));
        if problem.service_of(id).stateful && own.primary.is_none() {
            let aligned = parent.and_then(|parent| parent.iter().find(|replica| replica.primary));
            let can_lead = |replica: &&mut Replica| {
                let promoted = Replica { primary: true, ..**replica };
                let has_room = self.ledger.fullness(replica.node, own.load_of(promoted)) <= 1.0;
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
            if !is_open || self.ledger.shortfall(&[Charge { partition: id, node, load, above: None }]).is_some() {
                continue;
            }
            if parent.is_some() {
                return Some(node);
            }
            let missed = Tree::BOTH.into_iter().filter(|&tree| wanted[tree] && path(tree).all(|range| range.low == 0));
            let rank = (missed.count(), self.ledger.fullness(node, load), node);
            best = best.filter(|best| *best <= rank).or(Some(rank));
            found += usize::from(rank.0 == 0);
            if found == CHOICES {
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
