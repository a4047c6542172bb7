//! Estimates what a move does to the objective `cost` and to the overloads, in a few vector operations.
//!
//! Each cost on a node's loads, and each of its limits, is a *lane*: a weight for each unit above a threshold. The lanes
//! are single-precision copies of what the [`State`] holds exactly, so they only filter the moves that are worth making.

use quorate_models::{CostFunction, LoadId, NodeId};
use wide::f32x8;

use super::index_set::IndexSet;
use super::state::State;
use crate::dense::slots::Slot;
use crate::parameters::cost_annealing as tuning;

const LANES: usize = 8;

/// What a replica adds to each lane.
pub(super) type Amounts<'a> = &'a [f32x8];

pub(super) struct Hinges {
    /// How many vectors hold the lanes of one node: first the function's hinges, then a limit for each dimension.
    pub(super) width: usize,
    soft: usize,
    /// For each hinge, its dimensions with their factors.
    terms: Vec<Vec<(usize, f64)>>,
    /// For each dimension, its position among the transient metrics. There the tighter of the two limits is the lane.
    transient: Vec<Option<usize>>,
    /// By load, its amounts on its own node and on any other. The last are those of no replica.
    amounts: Vec<f32x8>,
    /// By node, each lane's excess and its weight.
    lanes: Vec<[f32x8; 2]>,
    /// What is added to an excess before it is weighted.
    charges: Vec<f32x8>,
    /// By dimension, the weight that stands for 1.
    unit_weights: Vec<f32>,
    /// By node, the weighted sum of its lanes, and the part of that which is for overloads.
    sums: Vec<f32>,
    pub(super) penalties: Vec<f64>,
    pub(super) overloaded: IndexSet,
}

impl Hinges {
    /// `size` is the mean size of a replica.
    pub(super) fn new(state: &State, function: &CostFunction, size: f64) -> Self {
        let (dense, nodes, soft) = (state.dense, state.residents.len(), function.hinges.len());
        let (dimensions, width) = (dense.dimensions.len(), (soft + dense.dimensions.len()).div_ceil(LANES).max(1));
        let dimension = |metric| dense.dimensions.binary_search(&metric).expect("a weighed metric has a dimension");
        let terms = function.hinges.iter().map(|own| own.terms.iter().map(|&(it, by)| (dimension(it), by as f64)));
        let arrivals = &state.side_constraints.trackers.arrivals.metrics;
        let units = &dense.units.as_flattened()[..dimensions];
        let charges =
            std::iter::repeat_n(0.0, soft).chain(units.iter().map(|&unit| tuning::FIXED_CHARGE * unit as f32));
        let mut hinges = Self {
            width,
            soft,
            terms: terms.map(Iterator::collect).collect(),
            transient: dense.dimensions.iter().map(|own| arrivals.iter().position(|metric| metric == own)).collect(),
            amounts: Vec::new(),
            lanes: Vec::new(),
            charges: pack(charges, width).collect(),
            unit_weights: units.iter().map(|unit| (size / unit / dimensions as f64) as f32).collect(),
            sums: vec![0.0; nodes],
            penalties: vec![0.0; nodes],
            overloaded: IndexSet::new(nodes),
        };
        let loads = (0..=dense.no_load.index()).map(|load| dense.load(LoadId::new(load)).as_flattened());
        hinges.amounts = loads.flat_map(|load| [false, true].map(|it| hinges.tabulate(load, it))).flatten().collect();
        let weights = function.hinges.iter().map(|hinge| hinge.weight as f32);
        let weights = weights.chain(hinges.unit_weights.iter().map(|unit| tuning::LEAST_WEIGHT * unit));
        hinges.lanes = Vec::from_iter(pack(weights, width).map(|weights| [f32x8::ZERO, weights])).repeat(nodes);
        hinges
    }

    fn tabulate(&self, load: &[f64], has_arrived: bool) -> impl Iterator<Item = f32x8> + use<> {
        let soft = self.terms.iter().map(|terms| terms.iter().map(|&(at, factor)| factor * load[at]).sum());
        let hard =
            self.transient.iter().zip(load).map(|(own, &it)| if own.is_none() || has_arrived { it } else { 0.0 });
        Vec::from_iter(pack(soft.chain(hard).map(|amount: f64| amount as f32), self.width)).into_iter()
    }

    /// What the replica in `slot` adds to the lanes of `node` with `load`.
    #[inline(always)]
    pub(super) fn amounts(&self, slot: &Slot, load: LoadId, node: NodeId) -> Amounts<'_> {
        &self.amounts[(2 * load.index() + usize::from(node != slot.home)) * self.width..][..self.width]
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
        self.add_up(node);
        cost
    }

    /// Multiplies the weight of each limit by `growth` if it is passed, and else by `decay`.
    pub(super) fn reweigh(&mut self, growth: f32, decay: f32) {
        for node in (0..self.sums.len()).map(NodeId::new) {
            for (lane, unit) in (self.soft..).zip(&self.unit_weights) {
                let [excess, weights] = &mut self.lanes[node.index() * self.width + lane / LANES];
                let factor = if excess.as_array()[lane % LANES] > 0.0 { growth } else { decay };
                let weight = &mut weights.as_mut_array()[lane % LANES];
                *weight = (*weight * factor).clamp(tuning::LEAST_WEIGHT * unit, tuning::MOST_WEIGHT * unit);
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
        self.penalties[node] = (self.soft..self.soft + self.transient.len()).map(penalty).sum();
        self.overloaded.set(node.index(), self.penalties[node] > 0.0);
    }
}

/// `values` in `width` vectors, padded with zeros.
fn pack(mut values: impl Iterator<Item = f32>, width: usize) -> impl Iterator<Item = f32x8> {
    (0..width).map(move |_| f32x8::from_array(std::array::from_fn(|_| values.next().unwrap_or(0.0))))
}
