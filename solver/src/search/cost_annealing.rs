//! Simulated annealing of a cost function on a whole layout.
//!
//! Limits on load may be passed, at weights that grow until they hold again: a large replica can then take a place, and
//! push the small ones out afterwards. Bands that must all be kept count as such limits. Every other rule holds
//! throughout. The best legal layout is the committed one.

use quorate_models::{CostFunction, NodeId, Objective, Values};
use smallvec::SmallVec;

use super::cost_proposals::{Proposer, Steps, below};
use super::hinges::Hinges;
use super::state::State;
use super::urn::Urn;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::cost_annealing::{self as tuning, Style, Weighting};

pub(crate) struct CostAnnealer {
    function: CostFunction,
    style: &'static Style,
    urn: Urn,
    hinges: Hinges,
    /// What each node and each replica costs. The sums of these whole numbers are exact.
    node_costs: Vec<f64>,
    slot_costs: Vec<f64>,
    busiest: BusiestService,
    /// The function's value in the state, and in its committed layout.
    pub(crate) value: f64,
    pub(crate) best: f64,
    /// The most that the state's cost of moves and its `imbalance` may be.
    most_cost: f64,
    most_imbalance: Option<u64>,
    /// What a typical transient load pays for being away from home. It keeps idle moves from using up the room for arrivals.
    toll: f32,
    /// Quantiles of the exponential distribution.
    thresholds: Box<[f32; tuning::THRESHOLDS]>,
}

impl CostAnnealer {
    /// Starts from the legal layout of `state`, to stay within `ceilings` and `most_cost`; `None` if nothing can change.
    pub(crate) fn new(state: &mut State, function: CostFunction, ceilings: &Values, most_cost: f64) -> Option<Self> {
        let style = if function.hinges.is_empty() { &tuning::ONLY_MOVES } else { &tuning::WITH_HINGES };
        let most_imbalance = ceilings.ceiling(Objective::Imbalance).filter(|_| state.bands.is_some());
        let urn = Some(Urn::new(state, &function, style)).filter(|urn| !urn.entries.is_empty())?;
        let quantile = |index: usize| -((index as f32 + 0.5) / tuning::THRESHOLDS as f32).ln();
        let mut annealer = Self {
            hinges: Hinges::new(state, &function, style, urn.mean_size, most_imbalance == Some(0)),
            function,
            style,
            urn,
            node_costs: vec![0.0; state.residents.len()],
            slot_costs: vec![0.0; state.slots.len()],
            busiest: BusiestService::new(state),
            value: 0.0,
            best: 0.0,
            most_cost,
            toll: 0.0,
            most_imbalance,
            thresholds: Box::new(std::array::from_fn(quantile)),
        };
        annealer.recount(state, &Vec::from_iter(0..state.slots.len()), &Vec::from_iter(state.dense.problem.node_ids()));
        annealer.best = annealer.value;
        state.commit();
        Some(annealer)
    }

    /// The temperature at which to start, where the layout is at most `gap` above the optimum.
    pub(crate) fn first_temperature(&self, gap: u64) -> f64 {
        let by_gap = tuning::HEAT_PER_GAP * gap as f64 / self.node_costs.len() as f64;
        (self.style.heat * self.urn.mean_size).min(by_gap).max(tuning::LAST_HEAT)
    }

    /// Anneals for a short while, at the point `progress` from 0 to 1 of a run that began at the temperature `first`.
    pub(crate) fn sweep(&mut self, state: &mut State, first: f64, progress: f64) {
        let cooled = first * self.style.cooling.powf((progress / tuning::QUENCH).min(1.0));
        let quenched = ((progress - tuning::QUENCH) / (1.0 - tuning::QUENCH)).max(0.0);
        let temperature = (cooled * (tuning::LAST_HEAT / cooled).min(1.0).powf(quenched)) as f32;
        self.toll = tuning::TOLL * temperature;
        let (mut rng, mut draws) = (state.rng.fork(), 0..self.style.draws_per_node * self.node_costs.len());
        let each = tuning::PROPOSAL_WORK + self.hinges.width as u64 / tuning::WORK_LANES;
        state.work += draws.len() as u64 * tuning::PROPOSALS_PER_DRAW * each;
        while let Some((steps, threshold)) = self.find_promising(state, temperature, &mut draws, &mut rng) {
            self.attempt(state, &steps, threshold.into());
        }
        let settled = ((progress - tuning::SETTLING) / (1.0 - tuning::SETTLING)).max(0.0) as f32;
        let ((first, last), between) =
            ((self.style.first, self.style.last), |a: f32, b: f32| a * (b / a).powf(settled));
        self.hinges.reweigh(Weighting {
            least: between(first.least, last.least),
            growth: between(first.growth, last.growth),
            decay: between(first.decay, last.decay),
        });
    }

    /// The first proposal of the `draws` whose estimate passes the Metropolis rule, with the rise that it may make.
    fn find_promising(
        &self,
        state: &State,
        temperature: f32,
        draws: &mut std::ops::Range<usize>,
        rng: &mut fastrand::Rng,
    ) -> Option<(Steps, f32)> {
        let (distances, per_node) = (self.function.distances.as_deref(), self.function.per_node as f32);
        let proposer = Proposer {
            state,
            hinges: &self.hinges,
            urn: &self.urn,
            style: self.style,
            distances,
            per_node,
            toll: self.toll,
        };
        for _ in draws {
            let draw = proposer.draw(rng);
            for _ in 0..tuning::PROPOSALS_PER_DRAW {
                let threshold = temperature * self.thresholds[below(rng, tuning::THRESHOLDS)];
                if let Some(steps) = proposer.propose(&draw, threshold, rng) {
                    return Some((steps, threshold));
                }
            }
        }
        None
    }

    /// Makes `steps`, and keeps them if only loads pass their limits and the penalised cost rises by at most `threshold`.
    fn attempt(&mut self, state: &mut State, steps: &Steps, threshold: f64) {
        state.begin();
        let is_made = steps.iter().all(|&step| state.allows(step).then(|| state.perform(step)).is_some());
        if !is_made || !self.keeps_rules(state) {
            return state.undo(0);
        }
        let slots: SmallVec<[SlotId; 8]> = state.changed_since(0).collect();
        let mut nodes: SmallVec<[NodeId; 8]> = state.nodes_since(0).collect();
        nodes.sort_unstable();
        nodes.dedup();
        if self.recount(state, &slots, &nodes) > threshold {
            state.undo(0);
            self.recount(state, &slots, &nodes);
        } else if self.value < self.best && self.is_legal(state) {
            self.best = self.value;
            state.commit();
        }
    }

    /// Whether the limits that may be passed for a while all hold.
    pub(crate) fn is_legal(&self, state: &State) -> bool {
        state.is_feasible() && self.most_imbalance.is_none_or(|most| state.bands().value() <= most)
    }

    fn keeps_rules(&self, state: &State) -> bool {
        let (sides, arrivals) = (&state.side_constraints, state.side_constraints.trackers.arrivals.coupling);
        sides.violated.members().iter().all(|&id| arrivals.is_some_and(|own| own.0 == id))
            && state.cost <= self.most_cost
            && state.moves <= state.most_moves
            && self.most_imbalance.is_none_or(|most| most == 0 || state.bands().value() <= most)
    }

    /// Reads these `slots` and `nodes` from `state` again, and returns the change in the penalised cost.
    fn recount(&mut self, state: &State, slots: &[SlotId], nodes: &[NodeId]) -> f64 {
        let (function, problem, most_moves) = (&self.function, state.dense.problem, self.busiest.most);
        let (mut change, mut penalty) = (0.0, 0.0);
        for (id, slot) in slots.iter().map(|&id| (id, &state.slots[id])).filter(|(_, slot)| slot.node != NOWHERE) {
            let cost = function.of_replica(problem, slot.partition, state.replica(id)) as f64;
            change += cost - std::mem::replace(&mut self.slot_costs[id], cost);
            penalty += f64::from(self.toll * self.urn.facts[id].transient) * self.busiest.note(id, slot.has_moved());
        }
        for &node in nodes {
            let fixed = if state.residents[node].is_empty() { 0.0 } else { function.per_node as f64 };
            let before = self.hinges.penalties[node];
            let cost = self.hinges.refresh(state, function, node) + fixed;
            change += cost - std::mem::replace(&mut self.node_costs[node], cost);
            penalty += self.hinges.penalties[node] - before;
        }
        change += (self.busiest.most as f64 - most_moves as f64) * function.busiest_service as f64;
        self.value += change;
        change + penalty
    }
}

/// The most moves of any one service.
struct BusiestService {
    /// By slot: its service, and whether it has moved.
    slots: Vec<(u32, bool)>,
    moves: Vec<usize>,
    /// For each number of moves, how many services make at least so many.
    at_least: Vec<u32>,
    most: usize,
}

impl BusiestService {
    fn new(state: &State) -> Self {
        let mut slots = Vec::with_capacity(state.slots.len());
        for (service, partitions) in (0..).zip(state.dense.problem.whole_services()) {
            slots.resize(state.starts[partitions.end] as usize, (service, false));
        }
        Self { moves: vec![0; state.dense.problem.services.len()], at_least: vec![0; slots.len() + 1], slots, most: 0 }
    }

    /// Returns how the number of moves changes.
    fn note(&mut self, id: SlotId, has_moved: bool) -> f64 {
        if std::mem::replace(&mut self.slots[id].1, has_moved) == has_moved {
            return 0.0;
        }
        let moves = &mut self.moves[self.slots[id].0 as usize];
        if has_moved {
            *moves += 1;
            self.at_least[*moves] += 1;
            self.most = self.most.max(*moves);
        } else {
            self.at_least[*moves] -= 1;
            self.most -= usize::from(self.at_least[*moves] == 0);
            *moves -= 1;
        }
        if has_moved { 1.0 } else { -1.0 }
    }
}
