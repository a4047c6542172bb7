//! Estimates what a move does to a cost function and to the overloads, in a few vector operations.
//!
//! Each cost on a node's loads, and each of its limits, is a *lane*: a weight for each unit above a threshold. The lanes
//! are single-precision copies of what the [`State`] holds exactly, so they only filter the moves that are worth making.

use quorate_models::{CostFunction, NodeId};
use wide::f32x8;

use super::index_set::IndexSet;
use super::state::State;
use crate::dense::slots::Slot;
use crate::parameters::cost_annealing::{MOST_WEIGHT, Style, Weighting};

const LANES: usize = 8;

/// What a replica adds to each lane.
pub(super) type Amounts<'a> = &'a [f32x8];

pub(super) struct Hinges {
    /// How many vectors hold the lanes of one node: the function's hinges, a limit for each dimension, and then the two
    /// ends of each band.
    pub(super) width: usize,
    soft: usize,
    /// For each hinge, its dimensions with their factors.
    terms: Vec<Vec<(usize, f64)>>,
    /// For each dimension, its position among the transient metrics. There the tighter of the two limits is the lane.
    transient: Vec<Option<usize>>,
    /// The terms of `imbalance` whose bands are limits.
    banded: Vec<usize>,
    /// For each [key](Self::key), its amounts on its own node and on any other. The last are those of no replica.
    amounts: Vec<f32x8>,
    /// By node, each lane's excess and its weight.
    lanes: Vec<[f32x8; 2]>,
    /// What is added to an excess before it is weighted.
    charges: Vec<f32x8>,
    /// By limit, the weight that stands for 1.
    unit_weights: Vec<f32>,
    /// By node, the weighted sum of its lanes, and the part of that which is for overloads.
    sums: Vec<f32>,
    pub(super) penalties: Vec<f64>,
    pub(super) overloaded: IndexSet,
}

impl Hinges {
    /// `size` is the mean size of a replica. If it `keeps_bands`, both ends of each band are limits too.
    pub(super) fn new(state: &State, function: &CostFunction, style: &Style, size: f64, keeps_bands: bool) -> Self {
        let (dense, nodes, soft) = (state.dense, state.residents.len(), function.hinges.len());
        let (balance, footprints) = (&dense.problem.balance, dense.footprints.as_ref().filter(|_| keeps_bands));
        let banded = Vec::from_iter((0..balance.len()).filter(|&term| footprints.is_some() && balance[term].counts()));
        let typical = banded.iter().flat_map(|&term| [footprints.map_or(1.0, |own| own.typical[term]); 2]);
        let units = Vec::from_iter(dense.units.as_flattened()[..dense.dimensions.len()].iter().copied().chain(typical));
        let (dimensions, width) =
            (dense.dimensions.len().max(banded.len()), (soft + units.len()).div_ceil(LANES).max(1));
        let dimension = |metric| dense.dimensions.binary_search(&metric).expect("a weighed metric has a dimension");
        let terms = function.hinges.iter().map(|own| own.terms.iter().map(|&(it, by)| (dimension(it), by as f64)));
        let arrivals = &state.side_constraints.trackers.arrivals.metrics;
        let charges = std::iter::repeat_n(0.0, soft).chain(units.iter().map(|&unit| style.fixed_charge * unit as f32));
        let mut hinges = Self {
            width,
            soft,
            terms: terms.map(Iterator::collect).collect(),
            transient: dense.dimensions.iter().map(|own| arrivals.iter().position(|metric| metric == own)).collect(),
            banded,
            amounts: Vec::new(),
            lanes: Vec::new(),
            charges: pack(charges, width).collect(),
            unit_weights: units.iter().map(|unit| (size / unit / dimensions as f64) as f32).collect(),
            sums: vec![0.0; nodes],
            penalties: vec![0.0; nodes],
            overloaded: IndexSet::new(nodes),
        };
        hinges.tabulate(state);
        let weights = function.hinges.iter().map(|hinge| hinge.weight as f32);
        let weights = weights.chain(hinges.unit_weights.iter().map(|unit| style.first.least * unit));
        hinges.lanes = Vec::from_iter(pack(weights, width).map(|weights| [f32x8::ZERO, weights])).repeat(nodes);
        hinges
    }

    fn tabulate(&mut self, state: &State) {
        let mut table = Vec::new();
        for (slot, primary) in state.slots.iter().flat_map(|slot| [(slot, false), (slot, true)]) {
            let key = self.key(slot, primary);
            table.resize(table.len().max(key + 1), None);
            table[key] = Some((slot, primary));
        }
        for (replica, has_arrived) in table.into_iter().chain([None]).flat_map(|own| [(own, false), (own, true)]) {
            let load = replica.map_or(state.dense.no_load, |(slot, primary)| slot.loads.of(primary));
            let load = state.dense.load(load).as_flattened();
            let soft = self.terms.iter().map(|terms| terms.iter().map(|&(at, factor)| factor * load[at]).sum());
            let hard =
                self.transient.iter().zip(load).map(|(own, &it)| if own.is_none() || has_arrived { it } else { 0.0 });
            let in_term = |term| replica.map_or(0.0, |(slot, primary)| state.bands().amount_of(slot, primary, term));
            let ends = self.banded.iter().map(|&term| in_term(term)).flat_map(|amount| [amount, -amount]);
            self.amounts.extend(pack(soft.chain(hard).chain(ends).map(|amount: f64| amount as f32), self.width));
        }
    }

    /// A number that only replicas with the same amounts share.
    #[inline(always)]
    fn key(&self, slot: &Slot, primary: bool) -> usize {
        match self.banded.is_empty() {
            true => slot.loads.of(primary).index(),
            false => 2 * slot.footprint as usize + usize::from(primary),
        }
    }

    /// What the replica in `slot` adds to the lanes of `node`, as the `primary` or not.
    #[inline(always)]
    pub(super) fn amounts(&self, slot: &Slot, primary: bool, node: NodeId) -> Amounts<'_> {
        &self.amounts[(2 * self.key(slot, primary) + usize::from(node != slot.home)) * self.width..][..self.width]
    }

    #[inline(always)]
    pub(super) fn nothing(&self) -> Amounts<'_> {
        &self.amounts[self.amounts.len() - self.width..]
    }

    /// How the sum of `node` changes if each of its vectors changes by `difference`.
    #[inline(always)]
    pub(super) fn change_by(&self, node: NodeId, difference: impl Fn(usize) -> f32x8) -> f32 {
        let (lanes, mut sum) = (&self.lanes[node.index() * self.width..][..self.width], f32x8::ZERO);
        for (index, ([excess, weight], charge)) in lanes.iter().zip(&self.charges).enumerate() {
            let over = *excess + difference(index);
            sum += (*weight * (over + *charge)) & over.simd_gt(f32x8::ZERO);
        }
        sum.reduce_add() - self.sums[node]
    }

    /// How the sum of `node` changes if it gains some amounts and loses others.
    #[inline(always)]
    pub(super) fn change(&self, node: NodeId, gained: Amounts, lost: Amounts) -> f32 {
        self.change_by(node, |index| gained[index] - lost[index])
    }

    /// Reads the loads of `node` from `state` again, and returns what its hinges cost, exactly.
    pub(super) fn refresh(&mut self, state: &State, function: &CostFunction, node: NodeId) -> f64 {
        let (lanes, mut cost) = (&mut self.lanes[node.index() * self.width..][..self.width], 0.0);
        let mut set = |lane: usize, excess: f64| lanes[lane / LANES][0].as_mut_array()[lane % LANES] = excess as f32;
        for (lane, (terms, hinge)) in self.terms.iter().zip(&function.hinges).enumerate() {
            let amount: f64 = terms.iter().map(|&(dimension, factor)| factor * state.load_on(node, dimension)).sum();
            let excess = hinge.thresholds[node].map_or(f32::MIN.into(), |threshold| amount - threshold as f64);
            cost += hinge.weight as f64 * excess.max(0.0);
            set(lane, excess);
        }
        let (own, arrived) =
            (state.excess[state.lanes(node)].as_flattened(), state.side_constraints.trackers.arrivals.excess_on(node));
        for (dimension, (transient, &excess)) in self.transient.iter().zip(own).enumerate() {
            set(self.soft + dimension, transient.map_or(excess, |position| arrived[position].max(excess)));
        }
        let ends = self.banded.iter().flat_map(|&term| state.bands().excess(node, term));
        (self.soft + self.transient.len()..).zip(ends).for_each(|(lane, excess)| set(lane, excess));
        self.add_up(node);
        cost
    }

    /// Multiplies the weight of each limit by `growth` if it is passed, and else by `decay`.
    pub(super) fn reweigh(&mut self, Weighting { least, growth, decay }: Weighting) {
        for node in (0..self.sums.len()).map(NodeId::new) {
            for (lane, unit) in (self.soft..).zip(&self.unit_weights) {
                let [excess, weights] = &mut self.lanes[node.index() * self.width + lane / LANES];
                let factor = if excess.as_array()[lane % LANES] > 0.0 { growth } else { decay };
                let weight = &mut weights.as_mut_array()[lane % LANES];
                *weight = (*weight * factor).clamp(least * unit, MOST_WEIGHT * unit);
            }
            self.add_up(node);
        }
    }

    fn add_up(&mut self, node: NodeId) {
        self.sums[node] = 0.0;
        self.sums[node] = self.change_by(node, |_| f32x8::ZERO);
        let penalty = |lane: usize| {
            let [excess, weight] = &self.lanes[node.index() * self.width + lane / LANES];
            let [excess, weight, charge] =
                [excess, weight, &self.charges[lane / LANES]].map(|it| it.as_array()[lane % LANES]);
            if excess > 0.0 { f64::from(weight * (excess + charge)) } else { 0.0 }
        };
        self.penalties[node] = (self.soft..self.soft + self.unit_weights.len()).map(penalty).sum();
        self.overloaded.set(node.index(), self.penalties[node] > 0.0);
    }
}

/// `values` in `width` vectors, padded with zeros.
fn pack(mut values: impl Iterator<Item = f32>, width: usize) -> impl Iterator<Item = f32x8> {
    (0..width).map(move |_| f32x8::from_array(std::array::from_fn(|_| values.next().unwrap_or(0.0))))
}
