//! Each node's amount in each term of `imbalance`, with the value and a penalty to steer by.
//!
//! The *penalty* of one amount is its cost without rounding, as if it lay a little further out, times a weight. With
//! weights of 1 and no such charge, the penalties add up to about the value.

use quorate_models::{Band, NodeId, Problem};

use super::index_set::IndexSet;
use crate::dense::footprints::Footprints;
use crate::dense::slots::Slot;
use crate::numbers::cost_of_steps;

#[derive(Clone)]
pub(crate) struct BandTracker<'a> {
    problem: &'a Problem,
    footprints: &'a Footprints,
    /// By node and term.
    gauges: Vec<Gauge>,
    costs: Vec<u64>,
    /// What is added to each distance, in typical amounts. It makes the last unit of a distance worth a move.
    charge: f64,
    /// By node, the sum of its penalties and of its costs.
    pub(super) penalties: Vec<f64>,
    pub(super) node_costs: Vec<u128>,
    pub(super) penalty: f64,
    value: u128,
    /// The nodes that are outside some band.
    pub(crate) outside: IndexSet,
}

/// One amount with its band.
#[derive(Clone, Copy)]
struct Gauge {
    amount: f64,
    low: f64,
    high: f64,
    /// One over the length of a step, and what the whole first step costs.
    per_step: f64,
    first_step: f64,
    typical: f64,
    weight: f64,
    penalty: f64,
}

impl Gauge {
    #[inline(always)]
    fn penalty_at(&self, amount: f64, charge: f64) -> f64 {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let distance = larger(amount - self.high, self.low - amount);
        let steps = (distance + charge * self.typical) * self.per_step;
        let penalty = self.weight * self.first_step * cost_of_steps(steps);
        // This uses a mask, because a branch here is mispredicted half the time.
        f64::from_bits(penalty.to_bits() & u64::from(distance > 0.0).wrapping_neg())
    }
}

impl<'a> BandTracker<'a> {
    /// The tracker of a layout with nothing placed.
    pub(super) fn new(problem: &'a Problem, footprints: &'a Footprints) -> Self {
        let gauge = |band: Option<&Band>, typical: f64| Gauge {
            amount: 0.0,
            low: band.map_or(0.0, |band| band.low as f64),
            high: band.map_or(u64::MAX, |band| band.high) as f64,
            per_step: band.map_or(0.0, |band| (band.step() as f64).recip()),
            first_step: band.map_or(0.0, |band| band.weight as f64 * band.step() as f64 / band.share as f64),
            typical,
            weight: 1.0,
            penalty: 0.0,
        };
        let terms = || problem.balance.iter().zip(&footprints.typical);
        let gauges = problem.node_ids().flat_map(|node| terms().map(move |(term, &own)| gauge(term.band(node), own)));
        let (gauges, nodes) = (Vec::from_iter(gauges), problem.nodes.len());
        let mut tracker = Self {
            problem,
            footprints,
            costs: vec![0; gauges.len()],
            gauges,
            charge: 0.0,
            penalties: vec![0.0; nodes],
            node_costs: vec![0; nodes],
            penalty: 0.0,
            value: 0,
            outside: IndexSet::new(nodes),
        };
        for node in problem.node_ids() {
            (0..problem.balance.len()).for_each(|term| tracker.add(node, term, 0.0));
        }
        tracker
    }

    /// The layout's `imbalance`.
    pub(crate) fn value(&self) -> u64 {
        self.value.try_into().unwrap_or(u64::MAX)
    }

    /// What the replica adds to `term`, as the `primary` or not.
    pub(super) fn amount_of(&self, slot: &Slot, primary: bool, term: usize) -> f64 {
        let own = self.footprints.entries(slot.footprint).iter().find(|entry| entry.term == term);
        own.map_or(0.0, |entry| entry.amounts[usize::from(primary)])
    }

    /// How far the amount of `node` in `term` is above its band, and how far below it.
    pub(super) fn excess(&self, node: NodeId, term: usize) -> [f64; 2] {
        let gauge = &self.gauges[node.index() * self.problem.balance.len() + term];
        [gauge.amount - gauge.high, gauge.low - gauge.amount]
    }

    /// Adds a placed replica to its node if `sign` is 1, and takes it out if that is -1.
    pub(super) fn book(&mut self, slot: &Slot, sign: f64) {
        for entry in self.footprints.entries(slot.footprint) {
            self.add(slot.node, entry.term, sign * entry.amounts[usize::from(slot.primary)]);
        }
    }

    /// Changes the amount of `node` in `term`.
    #[inline]
    pub(super) fn add(&mut self, node: NodeId, term: usize, amount: f64) {
        let index = node.index() * self.problem.balance.len() + term;
        let gauge = &mut self.gauges[index];
        gauge.amount += amount;
        if self.costs[index] == 0 && gauge.low <= gauge.amount && gauge.amount <= gauge.high {
            return;
        }
        let cost = self.cost_after(node, term, 0.0);
        let old = std::mem::replace(&mut self.costs[index], cost);
        self.value = self.value + u128::from(cost) - u128::from(old);
        self.node_costs[node] = self.node_costs[node] + u128::from(cost) - u128::from(old);
        self.outside.set(node.index(), self.node_costs[node] > 0);
        self.refresh(node, index);
    }

    fn cost_after(&self, node: NodeId, term: usize, change: f64) -> u64 {
        let amount = self.gauges[node.index() * self.problem.balance.len() + term].amount + change;
        self.problem.balance[term].band(node).map_or(0, |band| band.cost(amount as u64))
    }

    fn refresh(&mut self, node: NodeId, index: usize) {
        let gauge = &mut self.gauges[index];
        let penalty = gauge.penalty_at(gauge.amount, self.charge);
        let change = penalty - std::mem::replace(&mut gauge.penalty, penalty);
        // A sum that should be nothing is made so, which keeps rounding errors from adding up.
        self.penalties[node] = if self.node_costs[node] == 0 { 0.0 } else { self.penalties[node] + change };
        self.penalty = if self.value == 0 { 0.0 } else { self.penalty + change };
    }

    /// The value if a placed replica went to `node`, and no package or reservation changed its charge.
    pub(crate) fn value_after_shift(&self, slot: &Slot, node: NodeId) -> u64 {
        let mut value = self.value;
        for entry in self.footprints.entries(slot.footprint) {
            let amount = entry.amounts[usize::from(slot.primary)];
            for (node, change) in [(node, amount), (slot.node, -amount)] {
                value += u128::from(self.cost_after(node, entry.term, change));
                value -= u128::from(self.cost_after(node, entry.term, 0.0));
            }
        }
        value.try_into().unwrap_or(u64::MAX)
    }

    /// How the penalty of `node` changes if it gains what `amount` makes of the replica's amounts in both roles.
    #[inline(always)]
    fn change(&self, node: NodeId, slot: &Slot, amount: impl Fn([f64; 2]) -> f64) -> f64 {
        let gauges = &self.gauges[node.index() * self.problem.balance.len()..];
        let mut change = 0.0;
        for entry in self.footprints.entries(slot.footprint) {
            let gauge = &gauges[entry.term];
            change += gauge.penalty_at(gauge.amount + amount(entry.amounts), self.charge) - gauge.penalty;
        }
        change
    }

    /// How the penalty changes on a `node` that the replica comes to.
    #[inline]
    pub(super) fn arrival(&self, slot: &Slot, node: NodeId) -> f64 {
        self.change(node, slot, |amounts| amounts[usize::from(slot.primary)])
    }

    /// How the penalty changes on the replica's node if it leaves.
    #[inline]
    pub(super) fn departure(&self, slot: &Slot) -> f64 {
        self.change(slot.node, slot, |amounts| -amounts[usize::from(slot.primary)])
    }

    /// How the penalty changes on the replica's node if it takes the other role.
    #[inline]
    pub(super) fn role_change(&self, slot: &Slot) -> f64 {
        let sign = if slot.primary { -1.0 } else { 1.0 };
        self.change(slot.node, slot, |[secondary, primary]| sign * (primary - secondary))
    }

    /// What the replica's amounts would cost on its node, at the rate of each first step.
    pub(super) fn size(&self, slot: &Slot) -> f64 {
        let gauges = &self.gauges[slot.node.index() * self.problem.balance.len()..];
        let entries = self.footprints.entries(slot.footprint).iter();
        let rate = |term: usize| gauges[term].first_step * gauges[term].per_step;
        entries.map(|entry| entry.amounts[usize::from(slot.primary)] * rate(entry.term)).sum()
    }

    pub(super) fn set_charge(&mut self, charge: f64) {
        if std::mem::replace(&mut self.charge, charge) != charge {
            self.problem.node_ids().for_each(|node| self.reweigh(node, |weight, _| weight));
        }
    }

    /// Gives each amount of `node` the weight that `weigh` makes of its present one, and of whether it is outside its band.
    pub(super) fn reweigh(&mut self, node: NodeId, weigh: impl Fn(f64, bool) -> f64) {
        let terms = self.problem.balance.len();
        for index in node.index() * terms..(node.index() + 1) * terms {
            let is_outside = self.costs[index] > 0;
            self.gauges[index].weight = weigh(self.gauges[index].weight, is_outside);
            if is_outside {
                self.refresh(node, index);
            }
        }
    }
}
