//! Improves broken partitions one at a time, in the room that the others leave.

use quorate_models::{
    Capacity, Cost, DomainId, Form, Layout, NodeId, PartitionId, Placement, Problem, Replica, Report, Rule, Subproblem,
    Tree, Violation, check_partition,
};
use rustc_hash::FxHashSet;

use super::harm::Harm;
use crate::assumption::Assumption;
use crate::oracle::Oracle;
use crate::question::{Demand, Subject};
use quorate_solver::Options;
use quorate_solver::engine::Deadline;
use quorate_solver::engine::LoadTracker;

/// A partition with more replicas has one of each sort tried, and takes the first step that helps.
const FEW_REPLICAS: usize = 16;
/// The time for placing the partitions of one tier anew, in questions about the whole problem.
const ANEW_PATIENCE: u32 = 2;
/// That takes at most the time that is left, divided by this.
const ANEW_SHARES: u32 = 2;

/// A node's domains, whether it may have the primary, and the position of the replica that comes to it.
///
/// Only capacity and couplings tell two such arrivals apart, so one of them is enough to try.
type ArrivalKey = ([DomainId; 2], bool, usize);

pub(super) struct Mender<'a> {
    subject: &'a Subject<'a>,
    problem: &'a Problem,
    layout: Layout,
    tracker: LoadTracker<'a>,
    spent: u64,
    /// Where the search for a node goes on, so that arrivals spread.
    cursor: usize,
}

/// Lessens the harm of each broken partition, those that break hard rules first.
///
/// Single steps are quick, so all are taken before any partition is placed anew.
pub(super) fn mend(subject: &Subject, oracle: &Oracle, layout: Layout, report: &Report) -> Layout {
    let problem = subject.problem;
    let mut broken: Vec<(bool, PartitionId)> = (report.violations.iter())
        .flat_map(|violation| {
            culprits(problem, &layout, violation).into_iter().map(|id| (violation.rule == Rule::UpgradeDomain, id))
        })
        .collect();
    broken.sort_by_key(|&(is_soft, id)| (id, is_soft));
    broken.dedup_by_key(|&mut (_, id)| id);
    broken.sort_by_key(|&(is_soft, id)| (is_soft, problem.partitions[id].move_cost));
    let (tracker, spent) = (LoadTracker::new(problem, &layout), report.values[quorate_models::Objective::MoveCost]);
    let mut mender = Mender { subject, problem, layout, tracker, spent, cursor: 0 };
    for tier in broken.chunk_by(|a, b| a.0 == b.0) {
        let in_time = || tier.iter().map(|&(_, id)| id).take_while(|_| !oracle.deadline.is_past());
        in_time().for_each(|id| while mender.step(id, &oracle.deadline) {});
        let anew = oracle.within((oracle.deadline.left() / ANEW_SHARES).min(ANEW_PATIENCE * oracle.patience(problem)));
        in_time().take_while(|_| !anew.deadline.is_past()).for_each(|id| mender.place_anew(id, &anew));
    }
    mender.layout
}

/// The partitions of which one alone could lessen `violation`.
fn culprits(problem: &Problem, layout: &Layout, violation: &Violation) -> Vec<PartitionId> {
    let Some(coupling) = violation.coupling.map(|id| &problem.couplings()[id]) else {
        return Vec::from_iter(violation.partition);
    };
    let is_there = |&id: &PartitionId| layout.placements[id].iter().any(|replica| Some(replica.node) == violation.node);
    match coupling.form() {
        Form::Sharing(_) => coupling.members().iter().copied().filter(is_there).collect(),
        Form::Affinity(pair) => vec![pair.child()],
        // A group's excess is left to the solver. Here the load tracker only keeps it from growing.
        Form::Group(_) => Vec::new(),
    }
}

impl Mender<'_> {
    /// What is broken in partition `id`, its affinities and its sharing limits if it has `placement`.
    fn harm(&self, id: PartitionId, placement: &[Replica]) -> Harm {
        let of = |other: PartitionId| if other == id { placement } else { &self.layout.placements[other][..] };
        let mut violations = Vec::new();
        check_partition(self.problem, id, placement, &mut violations);
        violations.extend(self.problem.affinities_of(id).filter_map(|pair| pair.check(of)));
        violations.extend(self.tracker.residents().breaches_with(id, placement));
        Harm::new(self.problem, &violations, of)
    }

    /// Moves, drops, adds or promotes one replica, if that lessens the harm or an overload.
    fn step(&mut self, id: PartitionId, deadline: &Deadline) -> bool {
        let before = self.harm(id, &self.layout.placements[id]);
        if before.is_none() {
            return false;
        }
        let (now, cursor) = (self.layout.placements[id].clone(), self.cursor);
        self.cursor += 1;
        let mut best: Option<(([u64; 4], u64), Placement)> = None;
        let (movers, mut tried) = (self.movers(id), FxHashSet::default());
        let nodes = self.problem.nodes.len();
        let nodes = (0..nodes).map(|offset| Some(NodeId::new((cursor + offset) % nodes)));
        for node in [None].into_iter().chain(nodes).take_while(|_| !deadline.is_past()) {
            let changes = match node {
                None => changes_in_place(&now, &movers),
                Some(node) => self.arrivals(id, &movers, node, &mut tried),
            };
            for (placement, relieves) in changes {
                let after = self.harm(id, &placement);
                let rank = (after.rank, self.cost(id, &placement));
                let is_better = after.rank < before.rank || (relieves && after.rank == before.rank);
                let is_best = is_better && best.as_ref().is_none_or(|best| rank < best.0);
                if is_best && after.is_no_worse_than(&before) && self.adopt(id, &placement) {
                    if after.is_none() || now.len() > FEW_REPLICAS {
                        return true;
                    }
                    self.tracker.replace(id, &placement, &now);
                    self.set(id, &now);
                    best = Some((rank, placement));
                }
            }
        }
        best.is_some_and(|(_, placement)| self.adopt(id, &placement))
    }

    /// The positions of the replicas to try.
    fn movers(&self, id: PartitionId) -> Vec<usize> {
        let (problem, now) = (self.problem, &self.layout.placements[id]);
        let mut positions = Vec::from_iter(0..now.len());
        if now.len() > FEW_REPLICAS {
            let sort = |replica: Replica| {
                let faults = (problem.may_stay(id, replica.node), !self.passes_limit(id, replica, false));
                (faults, problem.nodes[replica.node].domains, replica.primary, problem.may_move(id, replica.node))
            };
            positions.sort_by_cached_key(|&index| sort(now[index]));
            positions.dedup_by_key(|&mut index| sort(now[index]));
        }
        positions
    }

    /// The partition with one replica moved or added to `node`, and whether that relieves an overload.
    fn arrivals(
        &self,
        id: PartitionId,
        movers: &[usize],
        node: NodeId,
        tried: &mut FxHashSet<ArrivalKey>,
    ) -> Vec<(Placement, bool)> {
        let (problem, now, service) = (self.problem, &self.layout.placements[id], self.problem.service_of(id));
        if !problem.may_arrive(id, node) || (!service.multiple_per_node && now.iter().any(|own| own.node == node)) {
            return Vec::new();
        }
        let is_coupled = !problem.couplings_of(id).is_empty();
        let arrive = |index: usize| {
            let old = now.get(index).copied();
            let replica = Replica { node, ..old.unwrap_or(Replica { node, origin: None, primary: false }) };
            let key = (problem.nodes[node].domains, problem.pool_of(id).primary[node.index()], index);
            (!self.passes_limit(id, replica, true) && (is_coupled || tried.insert(key))).then(|| {
                let others = now.iter().enumerate().filter(|&(other, _)| other != index).map(|(_, &own)| own);
                (others.chain([replica]).collect(), old.is_some_and(|old| self.passes_limit(id, old, false)))
            })
        };
        let new = (now.len() < problem.least_count(id) as usize).then_some(now.len());
        movers.iter().copied().chain(new).filter_map(arrive).collect()
    }

    /// Solves the partition alone, first under every rule and then with upgrade domains giving way.
    fn place_anew(&mut self, id: PartitionId, oracle: &Oracle) {
        let before = self.harm(id, &self.layout.placements[id]);
        let mut question = self.subject.question(vec![(id, self.problem.partitions[id].wanted)], Demand::Survival);
        question.assumptions.push(Assumption::Budget);
        for attempt in [before.rank != [0; 4], before.rank[0] > 0 && before.rank[2] > 0] {
            if !attempt {
                return;
            }
            let mut alone = Subproblem::from(self.subject.derive(&question));
            self.leave_room(id, &mut alone);
            let solved = oracle
                .solve(&alone.build(), Options::default(), |_| false)
                .and_then(|outcome| outcome.layout?.placements.pop());
            if let Some(placement) = solved {
                let after = self.harm(id, &placement);
                if after.rank < before.rank && after.is_no_worse_than(&before) && self.adopt(id, &placement) {
                    return;
                }
            }
            question.assumptions.retain(|&assumption| assumption != Assumption::Spread(Tree::Upgrade));
        }
    }

    /// Lowers each limit of `alone` to what the other partitions leave, but never below what `id` has now.
    fn leave_room(&self, id: PartitionId, alone: &mut Subproblem) {
        let (nodes, room) = (alone.nodes_mut(), Capacity::exactly);
        for (node, own) in self.problem.node_ids().zip(&mut *nodes) {
            for (capacity, &load) in own.capacities.iter_mut().zip(self.tracker.on(node)) {
                *capacity = capacity.map(|capacity| room(capacity.normal.saturating_sub(load)));
            }
        }
        for &replica in &self.layout.placements[id] {
            for (capacity, &amount) in nodes[replica.node].capacities.iter_mut().zip(self.load_of(id, replica)) {
                *capacity = capacity.map(|capacity| room(capacity.normal + u64::from(amount)));
            }
        }
    }

    fn load_of(&self, id: PartitionId, replica: Replica) -> &[u32] {
        self.problem.load(self.problem.partitions[id].load_of(replica))
    }

    /// Whether a metric that `replica` loads is past its node's limit, once the replica is there if it `arrives`.
    fn passes_limit(&self, id: PartitionId, replica: Replica, arrives: bool) -> bool {
        let loads = self.tracker.on(replica.node).iter().zip(self.load_of(id, replica));
        loads.zip(&self.problem.nodes[replica.node].capacities).any(|((&load, &amount), capacity)| {
            let load = load + if arrives { amount.into() } else { 0 };
            amount > 0 && capacity.and_then(|capacity| capacity.total).is_some_and(|total| load > total)
        })
    }

    fn cost(&self, id: PartitionId, placement: &[Replica]) -> u64 {
        placement.iter().map(|&replica| self.problem.replica_cost(id, replica).0).sum()
    }

    /// Takes `placement` if it is within the budget, and takes no node or group further past a limit.
    fn adopt(&mut self, id: PartitionId, placement: &[Replica]) -> bool {
        let now = &self.layout.placements[id];
        let spent = Cost(self.spent - self.cost(id, now) + self.cost(id, placement));
        let fits =
            self.subject.budget.is_none_or(|budget| spent <= budget) && self.tracker.try_replace(id, now, placement);
        if fits {
            self.set(id, placement);
        }
        fits
    }

    fn set(&mut self, id: PartitionId, placement: &[Replica]) {
        self.spent = self.spent - self.cost(id, &self.layout.placements[id]) + self.cost(id, placement);
        self.layout.placements[id] = placement.into();
    }
}

/// `now` with each of `movers` in turn dropped, or made the primary. None counts as relief.
fn changes_in_place(now: &Placement, movers: &[usize]) -> Vec<(Placement, bool)> {
    let change = |index: usize| {
        let (mut without, mut led) = (now.clone(), now.clone());
        without.remove(index);
        led.iter_mut().enumerate().for_each(|(other, replica)| replica.primary = other == index);
        [(without, false), (led, false)]
    };
    movers.iter().copied().flat_map(change).collect()
}
