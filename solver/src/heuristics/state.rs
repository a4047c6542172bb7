//! A layout under change, with running totals and a journal for taking changes back.

use std::cmp::Ordering;

use quorate_models::{
    Capacity, CouplingId, Form, Layout, NodeId, Objective, PartitionId, Placement, Problem, Replica, Values, Violation,
    check_partition,
};

use crate::load_tracker::{Charge, LoadTracker};
use crate::parameters::baselines as tuning;

/// The cap on one limit's excess, in thousandths. It is far above any real one, and keeps their sum from overflowing.
const MOST_EXCESS: u64 = 1 << 32;

/// How full a node may get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Normal,
    Total,
    /// The tighter of a utilisation in thousandths, and the normal or else the total limit.
    Peak {
        thousandths: u64,
        normal: bool,
    },
    /// No limit binds, nor does one of a group or a sharing limit.
    Any,
}

impl Room {
    pub(super) fn limit(self, capacity: Option<Capacity>) -> u64 {
        match (self, capacity) {
            (Self::Any, _) | (_, None) => u64::MAX,
            (Self::Normal, Some(capacity)) => capacity.normal.min(capacity.total.unwrap_or(u64::MAX)),
            (Self::Total, Some(capacity)) => capacity.total.unwrap_or(u64::MAX),
            (Self::Peak { thousandths, normal }, Some(own)) => {
                own.load_at(thousandths).min(if normal { Self::Normal } else { Self::Total }.limit(capacity))
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct State<'a> {
    pub(super) problem: &'a Problem,
    pub(super) layout: Layout,
    /// The partition of each replica on each node.
    pub(super) residents: Vec<Vec<PartitionId>>,
    /// How many of them are primaries.
    pub(super) primaries: Vec<u64>,
    /// How far the groups and the sharing limits are passed, in thousandths of each limit.
    pub(super) coupling_excess: u64,
    /// `unplaced`, `very-high-moves`, `move-cost`, `moves` and `nodes`. The others are left at 0.
    pub(super) values: Values,
    /// The placements that were replaced since the last commit, oldest first.
    pub(super) journal: Vec<(PartitionId, Placement)>,
    /// The nodes whose load changed since this was last emptied.
    pub(super) touched: Vec<NodeId>,
    /// The loads of nodes and groups. Only this state books anything in it.
    pub(super) tracker: LoadTracker<'a>,
    /// For each node and metric, one over the load that counts as full.
    scales: Vec<f64>,
    violations: Vec<Violation>,
    /// Where among its node's residents the last replica that left was.
    last_found: usize,
}

impl<'a> State<'a> {
    /// Today's layout.
    pub(super) fn new(problem: &'a Problem) -> Self {
        let mut state = Self {
            problem,
            layout: Layout { placements: vec![Placement::new(); problem.partitions.len()] },
            residents: vec![Vec::new(); problem.nodes.len()],
            primaries: vec![0; problem.nodes.len()],
            coupling_excess: 0,
            values: Values::default(),
            journal: Vec::new(),
            touched: Vec::new(),
            tracker: LoadTracker::empty(problem),
            scales: measure_scales(problem),
            violations: Vec::new(),
            last_found: 0,
        };
        for (id, partition) in problem.partition_ids().zip(&problem.partitions) {
            state.values[Objective::Unplaced] += u64::from(partition.wanted);
            state.set(id, partition.today());
            state.touched.clear();
        }
        state
    }

    pub(super) fn loads(&self, node: NodeId) -> &[u64] {
        self.tracker.on(node)
    }

    /// `amounts` by metric, as shares of what counts as full on `node`.
    pub(super) fn shares(&self, node: NodeId, amounts: impl Iterator<Item = u64>) -> impl Iterator<Item = f64> {
        amounts.zip(&self.scales[self.row(node)]).map(|(amount, scale)| amount as f64 * scale)
    }

    /// The highest share of any metric on `node`.
    pub(super) fn fullness(&self, node: NodeId) -> f64 {
        self.shares(node, self.loads(node).iter().copied()).fold(0.0, f64::max)
    }

    /// The sum of the squared shares on `node`. Over all nodes, that falls as the load evens out.
    pub(super) fn crowding(&self, node: NodeId) -> f64 {
        self.shares(node, self.loads(node).iter().copied()).map(|share| share * share).sum()
    }

    /// The load on `node` beyond `room`, by metric.
    pub(super) fn excess(&self, node: NodeId, room: Room) -> impl Iterator<Item = u64> {
        let capacities = &self.problem.nodes[node].capacities;
        self.loads(node).iter().zip(capacities).map(move |(load, &capacity)| load.saturating_sub(room.limit(capacity)))
    }

    /// The part of `coupling_excess` that depends on what coupling `id` has on `node`.
    pub(super) fn excess_of(&self, id: CouplingId, node: NodeId) -> u64 {
        let mut sum = 0;
        self.tracker.for_each_limit(id, node, |used, most| {
            sum += used.saturating_sub(most).saturating_mul(1000).div_ceil(most.max(1)).min(MOST_EXCESS);
        });
        sum
    }

    pub(super) fn exceeds(&self, node: NodeId, room: Room) -> bool {
        self.excess(node, room).any(|excess| excess > 0)
    }

    pub(super) fn peak(&self) -> u64 {
        let on = |node: NodeId| {
            let pairs = self.problem.nodes[node].capacities.iter().zip(self.loads(node));
            pairs.filter_map(|(capacity, &load)| Some(capacity.as_ref()?.utilisation(load)))
        };
        self.problem.node_ids().flat_map(on).max().unwrap_or(0)
    }

    /// Whether adding `replica` would take no metric further past `room`, and no coupling further past a limit.
    pub(super) fn fits(&mut self, id: PartitionId, replica: Replica, room: Room) -> bool {
        let (problem, node) = (self.problem, replica.node);
        let capacities = &problem.nodes[node].capacities;
        if room == Room::Any || self.tracker.couplings_counting(id).next().is_none() {
            let load = problem.load(problem.partitions[id].load_of(replica));
            return (load.iter().zip(self.loads(node)).zip(capacities))
                .all(|((&added, load), &capacity)| added == 0 || load + u64::from(added) <= room.limit(capacity));
        }
        let (before, coupling_excess): (Vec<u64>, _) = (self.excess(node, room).collect(), self.coupling_excess);
        self.count(id, replica, 1);
        let fits = self.coupling_excess <= coupling_excess && self.excess(node, room).zip(before).all(|(a, b)| a <= b);
        self.count(id, replica, -1);
        fits
    }

    /// Whether partition `id` keeps the rules that concern it alone, and follows its parent.
    pub(super) fn is_sound(&mut self, id: PartitionId) -> bool {
        let placements = &self.layout.placements;
        self.violations.clear();
        check_partition(self.problem, id, &placements[id], &mut self.violations);
        let problem = self.problem;
        let strays = |&coupling: &CouplingId| match problem.couplings()[coupling].form() {
            Form::Affinity(pair) => pair.child() == id && pair.check(|member| &placements[member]).is_some(),
            // These count in `coupling_excess`, as an overload does: any of their members can give way.
            Form::Group(_) | Form::Sharing(_) => false,
            Form::Domains(_) => {
                let mut violations = Vec::new();
                problem.check_placements(coupling, |member| &placements[member], &mut violations);
                !violations.is_empty()
            }
            // The baselines know no rule on the way to a layout, and the checker reports where that matters.
            Form::Arrivals(_) => false,
        };
        self.violations.is_empty() && !problem.couplings_of(id).iter().any(strays)
    }

    pub(super) fn replace(&mut self, id: PartitionId, placement: Placement) {
        let old = self.set(id, placement);
        self.journal.push((id, old));
    }

    /// Adds a replica to a placement that was replaced since the last commit.
    pub(super) fn push(&mut self, id: PartitionId, replica: Replica) {
        self.values[Objective::Unplaced] -= self.shortfall(id).min(1);
        self.layout.placements[id].push(replica);
        self.count(id, replica, 1);
    }

    /// Takes back every change since the journal had `length` entries.
    pub(super) fn roll_back(&mut self, length: usize) {
        while self.journal.len() > length
            && let Some((id, old)) = self.journal.pop()
        {
            self.set(id, old);
        }
    }

    pub(super) fn commit(&mut self) {
        self.journal.clear();
        self.touched.clear();
    }

    pub(super) fn shortfall(&self, id: PartitionId) -> u64 {
        u64::from(self.problem.partitions[id].wanted).saturating_sub(self.layout.placements[id].len() as u64)
    }

    /// Sets a placement, counting only the replicas that differ, and returns the old one.
    fn set(&mut self, id: PartitionId, mut new: Placement) -> Placement {
        self.values[Objective::Unplaced] -= self.shortfall(id);
        let mut old = std::mem::take(&mut self.layout.placements[id]);
        old.sort_unstable();
        new.sort_unstable();
        let (mut gone, mut come) = (0, 0);
        while gone < old.len() || come < new.len() {
            let order = old.get(gone).map_or(Ordering::Greater, |a| new.get(come).map_or(Ordering::Less, |b| a.cmp(b)));
            match order {
                Ordering::Less => self.count(id, old[gone], -1),
                Ordering::Greater => self.count(id, new[come], 1),
                Ordering::Equal => {}
            }
            gone += usize::from(order.is_le());
            come += usize::from(order.is_ge());
        }
        self.layout.placements[id] = new;
        self.values[Objective::Unplaced] += self.shortfall(id);
        old
    }

    fn count(&mut self, id: PartitionId, replica: Replica, sign: i64) {
        let (problem, node, partition) = (self.problem, replica.node, &self.problem.partitions[id]);
        let couplings = self.tracker.couplings_counting(id);
        let excess = |state: &Self| couplings.clone().map(|coupling| state.excess_of(coupling, node)).sum::<u64>();
        self.coupling_excess -= excess(self);
        self.tracker.book(Charge::of(problem, id, replica), sign);
        self.coupling_excess += excess(self);
        self.primaries[node] = self.primaries[node].wrapping_add_signed(sign * i64::from(replica.primary));
        let residents = &mut self.residents[node];
        let was_empty = residents.is_empty();
        if sign > 0 {
            residents.push(id);
        } else {
            // On a crowded node the search goes on below the last one's find, or taking many off would be quadratic.
            let below =
                if residents.len() > tuning::CROWD { self.last_found.min(residents.len()) } else { residents.len() };
            let mut places = (0..below).rev().chain((below..residents.len()).rev());
            self.last_found = places.find(|&at| residents[at] == id).expect("the replica was counted on its node");
            residents.swap_remove(self.last_found);
        }
        for (objective, amount) in [
            (Objective::Nodes, (was_empty != residents.is_empty()).into()),
            (Objective::MoveCost, problem.replica_cost(id, replica).0),
            (Objective::Moves, partition.moves(replica).into()),
            (Objective::VeryHighMoves, (partition.price(replica.origin).very_high && partition.moves(replica)).into()),
        ] {
            self.values[objective] = self.values[objective].wrapping_add_signed(sign * amount as i64);
        }
        self.touched.push(node);
    }

    fn row(&self, node: NodeId) -> std::ops::Range<usize> {
        let metrics = self.problem.metrics.len();
        node.index() * metrics..(node.index() + 1) * metrics
    }
}

/// A node is full at its capacity or, where it has none, at a multiple of the mean load.
fn measure_scales(problem: &Problem) -> Vec<f64> {
    let mut demand = vec![0.0; problem.metrics.len()];
    for partition in &problem.partitions {
        let loads = (0..partition.wanted).map(|index| partition.loads(Some(index)).of(index == 0));
        for load in loads {
            demand.iter_mut().zip(problem.load(load)).for_each(|(sum, &amount)| *sum += f64::from(amount));
        }
    }
    let scale = |(capacity, demand): (&Option<Capacity>, &f64)| {
        capacity
            .map_or(tuning::MEAN_LOADS_PER_NODE * demand / problem.nodes.len() as f64, |capacity| {
                capacity.declared as f64
            })
            .max(1.0)
            .recip()
    };
    problem.nodes.iter().flat_map(|node| node.capacities.iter().zip(&demand).map(scale)).collect()
}
