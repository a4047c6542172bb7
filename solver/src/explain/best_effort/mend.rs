//! Improves broken partitions one at a time, in the room that the others leave.

use quorate_models::{
    Capacity, Cost, Layout, NodeId, NodeLoads, PartitionId, Placement, Problem, Replica, Report, Rule, Tree, check,
    check_affinity, check_partition,
};

use super::harm::Harm;
use crate::Options;
use crate::explain::oracle::Oracle;
use crate::explain::premise::Premise;
use crate::explain::question::{Demand, Subject};

/// How many changes of a partition in an application or package are put to the whole checker.
const MOST_FULL_CHECKS: usize = 16;

pub(super) struct Mender<'a> {
    subject: &'a Subject<'a>,
    problem: &'a Problem,
    oracle: &'a Oracle,
    layout: Layout,
    /// By node and metric.
    loads: Vec<Vec<u64>>,
    spent: u64,
    /// For each partition, those that follow it.
    children: Vec<Vec<PartitionId>>,
    /// Where the search for a node goes on, so that arrivals spread.
    cursor: usize,
}

/// Hard rules go first. Single steps are quick, so all are taken before any partition is placed anew.
pub(super) fn mend(subject: &Subject, oracle: &Oracle, layout: Layout, report: &Report) -> Layout {
    let problem = subject.problem;
    let mut broken: Vec<(bool, PartitionId)> = (report.violations.iter())
        .filter_map(|violation| Some((violation.rule == Rule::UpgradeDomain, violation.partition?)))
        .collect();
    broken.sort_by_key(|&(is_soft, id)| (id, is_soft));
    broken.dedup_by_key(|&mut (_, id)| id);
    broken.sort_by_key(|&(is_soft, id)| (is_soft, problem.partitions[id].move_cost));
    let mut children = vec![Vec::new(); problem.partitions.len()];
    for id in problem.partition_ids() {
        problem.service_of(id).affinity.into_iter().for_each(|affinity| children[affinity.parent].push(id));
    }
    let (loads, spent) = (by_node(problem, &report.loads), report.values[quorate_models::Objective::MoveCost]);
    let mut mender = Mender { subject, problem, oracle, layout, loads, spent, children, cursor: 0 };
    for tier in broken.chunk_by(|a, b| a.0 == b.0) {
        let in_time = || tier.iter().map(|&(_, id)| id).take_while(|_| !oracle.deadline.is_past());
        in_time().for_each(|id| while !oracle.deadline.is_past() && mender.step(id) {});
        let anew = oracle.within((oracle.deadline.left() / 2).min(2 * oracle.patience(problem)));
        in_time().take_while(|_| !anew.deadline.is_past()).for_each(|id| mender.place_anew(id, &anew));
    }
    mender.layout
}

fn by_node(problem: &Problem, loads: &NodeLoads) -> Vec<Vec<u64>> {
    problem.node_ids().map(|node| loads.on(node).to_vec()).collect()
}

impl Mender<'_> {
    /// What is broken in partition `id` and its children if it has `placement`.
    fn harm(&self, id: PartitionId, placement: &[Replica]) -> Harm {
        let of = |other: PartitionId| if other == id { placement } else { &self.layout.placements[other][..] };
        let mut violations = Vec::new();
        check_partition(self.problem, id, placement, &mut violations);
        for &child in self.children[id].iter().chain([&id]) {
            let affinity = self.problem.service_of(child).affinity;
            violations.extend(affinity.and_then(|tie| check_affinity(tie, child, of(child), of(tie.parent))));
        }
        Harm::new(self.problem, &violations, of)
    }

    /// Moves, drops, adds or promotes one replica, if that lessens the harm or an overload.
    fn step(&mut self, id: PartitionId) -> bool {
        let before = self.harm(id, &self.layout.placements[id]);
        if before.is_none() {
            return false;
        }
        let wanted = if self.problem.service_of(id).groups.is_empty() { 1 } else { MOST_FULL_CHECKS };
        let mut found: Vec<([u64; 4], u64, Placement)> = Vec::new();
        for (placement, relieves) in self.changes_in_place(id).chain(self.arrivals(id)) {
            let after = self.harm(id, &placement);
            let is_better = after.rank < before.rank || (relieves && after.rank == before.rank);
            if is_better && after.is_no_worse_than(&before) && self.fits(id, &placement) {
                found.push((after.rank, self.cost(id, &placement), placement));
                if found.len() >= wanted && after.is_none() {
                    break;
                }
            }
        }
        self.cursor += 1;
        found.sort_by_key(|&(rank, cost, _)| (rank, cost));
        found.into_iter().take(wanted).any(|(.., placement)| self.adopt(id, placement))
    }

    /// The partition with each replica in turn dropped, or made the primary. None counts as relief.
    fn changes_in_place(&self, id: PartitionId) -> impl Iterator<Item = (Placement, bool)> {
        let now = &self.layout.placements[id];
        (0..now.len()).flat_map(|index| {
            let (mut without, mut led) = (now.clone(), now.clone());
            without.remove(index);
            led.iter_mut().enumerate().for_each(|(other, replica)| replica.primary = other == index);
            [(without, false), (led, false)]
        })
    }

    /// The partition with one replica moved or added to a node with room, and whether that relieves an overload.
    fn arrivals(&self, id: PartitionId) -> impl Iterator<Item = (Placement, bool)> {
        let (problem, now, service) = (self.problem, &self.layout.placements[id], self.problem.service_of(id));
        let new = (now.len() < problem.least_count(id) as usize).then_some(now.len());
        let count = problem.nodes.len();
        let nodes = (0..count).map(move |offset| NodeId::new((self.cursor + offset) % count)).filter(move |&node| {
            problem.may_arrive(id, node) && (service.multiple_per_node || now.iter().all(|own| own.node != node))
        });
        // Nodes that share their domains are alike to every rule but capacity, affinity and an application's.
        let is_tied = !service.groups.is_empty() || service.affinity.is_some() || !self.children[id].is_empty();
        let mut tried = rustc_hash::FxHashSet::default();
        let pairs = nodes.flat_map(move |node| (0..now.len()).chain(new).map(move |index| (node, index)));
        pairs.filter_map(move |(node, index)| {
            let old = now.get(index).copied();
            let replica = Replica { node, ..old.unwrap_or(Replica { node, origin: None, primary: false }) };
            let kind = (problem.nodes[node].domains, problem.pool_of(id).primary[node.index()], index);
            let has_room = self.has_room(node, problem.load(problem.partitions[id].load_of(replica)));
            (has_room && (is_tied || tried.insert(kind))).then(|| {
                let others = now.iter().enumerate().filter(|&(other, _)| other != index).map(|(_, &own)| own);
                (others.chain([replica]).collect(), old.is_some_and(|old| self.overloads(id, old)))
            })
        })
    }

    /// Solves the partition alone, first under every rule and then with upgrade domains giving way.
    fn place_anew(&mut self, id: PartitionId, oracle: &Oracle) {
        let before = self.harm(id, &self.layout.placements[id]);
        let mut question = self.subject.question(vec![(id, self.problem.partitions[id].wanted)], Demand::Survival);
        question.premises.push(Premise::Budget);
        for attempt in [before.rank != [0; 4], before.rank[0] > 0 && before.rank[2] > 0] {
            if !attempt {
                return;
            }
            let mut alone = self.subject.derive(&question);
            self.leave_room(id, &mut alone);
            let solved = oracle
                .solve(&alone, Options::default(), |_| false)
                .and_then(|outcome| outcome.layout?.placements.pop());
            if let Some(placement) = solved {
                let after = self.harm(id, &placement);
                if after.rank < before.rank
                    && after.is_no_worse_than(&before)
                    && self.fits(id, &placement)
                    && self.adopt(id, placement)
                {
                    return;
                }
            }
            question.premises.retain(|&premise| premise != Premise::Spread(Tree::Upgrade));
        }
    }

    /// Lowers each limit of `alone` to what the other partitions leave, but never below what `id` has now.
    fn leave_room(&self, id: PartitionId, alone: &mut Problem) {
        for (node, metric) in
            self.problem.node_ids().flat_map(|node| self.problem.metric_ids().map(move |metric| (node, metric)))
        {
            if let Some(capacity) = &mut alone.nodes[node].capacities[metric] {
                let own = self.load_on(id, &self.layout.placements[id], node, metric.index());
                let room = own + capacity.normal.saturating_sub(self.loads[node][metric]);
                *capacity = Capacity { declared: room, normal: room, total: Some(room) };
            }
        }
    }

    fn load_on(&self, id: PartitionId, placement: &[Replica], node: NodeId, metric: usize) -> u64 {
        let here = placement.iter().filter(|replica| replica.node == node);
        here.map(|&replica| u64::from(self.problem.load(self.problem.partitions[id].load_of(replica))[metric])).sum()
    }

    fn limit(&self, node: NodeId, metric: usize) -> u64 {
        self.problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total).unwrap_or(u64::MAX)
    }

    fn has_room(&self, node: NodeId, load: &[u32]) -> bool {
        let fits = |(metric, &amount): (usize, &u32)| {
            amount == 0 || self.loads[node][metric] + u64::from(amount) <= self.limit(node, metric)
        };
        load.iter().enumerate().all(fits)
    }

    fn overloads(&self, id: PartitionId, replica: Replica) -> bool {
        let mut load = self.problem.load(self.problem.partitions[id].load_of(replica)).iter().enumerate();
        load.any(|(metric, &amount)| amount > 0 && self.loads[replica.node][metric] > self.limit(replica.node, metric))
    }

    fn cost(&self, id: PartitionId, placement: &[Replica]) -> u64 {
        placement.iter().map(|&replica| self.problem.replica_cost(id, replica).0).sum()
    }

    /// Whether `placement` is within the budget, and adds load only where there is room.
    fn fits(&self, id: PartitionId, placement: &[Replica]) -> bool {
        let now = &self.layout.placements[id];
        let fits_on = |node: NodeId, metric: usize| {
            let added = self.load_on(id, placement, node, metric).saturating_sub(self.load_on(id, now, node, metric));
            added == 0 || self.loads[node][metric] + added <= self.limit(node, metric)
        };
        let spent = Cost(self.spent - self.cost(id, now) + self.cost(id, placement));
        self.subject.budget.is_none_or(|budget| spent <= budget)
            && placement
                .iter()
                .all(|replica| (0..self.problem.metrics.len()).all(|metric| fits_on(replica.node, metric)))
    }

    /// Takes `placement`, unless its application's limits or its package's charges make something worse.
    fn adopt(&mut self, id: PartitionId, placement: Placement) -> bool {
        let problem = self.problem;
        let judge = |layout: &Layout| {
            let report = check(problem, layout);
            (Harm::of_layout(problem, layout, &report), report.loads)
        };
        let before = (!problem.service_of(id).groups.is_empty()).then(|| judge(&self.layout).0);
        let old = std::mem::replace(&mut self.layout.placements[id], placement);
        if let Some(before) = before {
            let (after, loads) = judge(&self.layout);
            if !after.is_no_worse_than(&before) || self.oracle.deadline.is_past() {
                self.layout.placements[id] = old;
                return false;
            }
            self.loads = by_node(problem, &loads);
        } else {
            for (placement, sign) in [(&self.layout.placements[id], 1), (&old, -1)] {
                for &replica in placement {
                    let load = problem.load(problem.partitions[id].load_of(replica));
                    for (sum, &amount) in self.loads[replica.node].iter_mut().zip(load) {
                        *sum = sum.saturating_add_signed(sign * i64::from(amount));
                    }
                }
            }
        }
        self.spent = self.spent - self.cost(id, &old) + self.cost(id, &self.layout.placements[id]);
        true
    }
}
