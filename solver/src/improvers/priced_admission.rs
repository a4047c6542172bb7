//! Chooses which new replicas stay out when a large cluster cannot take them all.
//!
//! Staying out has one price for every replica. During a [descent](crate::search::descent), a replica leaves if it adds
//! more than that to the penalty, and one that waits enters if it adds less. The multipliers converge where the nodes
//! are just full, so those that stay out are those that take most of whatever is scarce where they could go.

use quorate_models::{NodeId, PartitionId, Target};

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::pace::{Pace, Payoff};
use crate::parameters::descent::{MIN_PAIRS_PER_NODE, OBJECTIVE_WEIGHT_DECAY};
use crate::parameters::portfolio::PRICED_DESCENT;
use crate::parameters::priced_descents::admission::{
    CONVERGED, DOUBLINGS, EFFORT_PARTS, FIRST_MARGIN, FIRST_PRICE, LATER_HALVINGS, LEAST_WAITING, MOVE_WEIGHT, ROUNDS,
    TRIAL_WORK, TRIALS,
};
use crate::search::cost_scale::CostScale;
use crate::search::descent::{Descent, QuadraticDescent};
use crate::search::penalty::quadratic_penalty;
use crate::search::presolve::PartitionBound;
use crate::search::state::State;
use crate::shared::Stage;

#[derive(Default)]
pub(super) struct PricedAdmission {
    /// It lasts from one layout to the next, as its multipliers take many rounds to converge.
    descent: Option<AdmittingDescent>,
    layouts: u32,
}

struct AdmittingDescent {
    descent: QuadraticDescent,
    /// The partitions that may have more or fewer replicas.
    optional: Vec<PartitionId>,
    /// The price of staying out.
    price: f32,
}

impl Improver for PricedAdmission {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::PricedAdmission, PRICED_DESCENT)
    }

    fn head_start(&self, searcher: &Searcher, stage: &Stage) -> Option<u64> {
        let least = searcher.context.least_unplaced;
        let suits = stage.value? >= least + LEAST_WAITING
            && searcher.most_cost(&stage.ceilings).is_infinite()
            && searcher.state.has_many_replicas_per_node();
        // Unless room is proved to be short, tightening may well place everything.
        suits.then(|| if stage.bound > least { 0 } else { searcher.base_effort() / EFFORT_PARTS })
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.begin_from_incumbent(&stage.ceilings);
        let (context, state) = (searcher.context, &mut searcher.state);
        let bounds = &context.presolve.partition_bounds;
        // The descent is slow to give a layout, so where much room is free, a greedy one comes first.
        let Some(descent) = &mut self.descent else {
            state.reset_weights_for_breakout(false, context.cost_scale);
            state.admit_what_fits(bounds);
            self.descent = Some(AdmittingDescent::new(state, bounds, context.cost_scale));
            searcher.submit(Technique::PricedAdmission);
            return Payoff::Continues;
        };
        let halvings = if self.layouts <= DOUBLINGS { self.layouts } else { state.rng.u32(LATER_HALVINGS) };
        let margins = vec![FIRST_MARGIN / f64::from(1 << halvings); state.dense.units.as_flattened().len()];
        if (1..=DOUBLINGS).contains(&self.layouts) {
            descent.double_price(state, &margins);
        }
        descent.converge(state, bounds, &margins);
        state.reset_weights_for_breakout(false, context.cost_scale);
        let effort = searcher.base_effort() / EFFORT_PARTS;
        if searcher.restore_feasibility(&stage.ceilings, Descent::with_slowness(1), effort)
            || searcher.state.leave_out_until_feasible()
        {
            searcher.submit(Technique::PricedAdmission);
        }
        self.layouts += 1;
        if self.layouts <= DOUBLINGS { Payoff::Continues } else { Payoff::Ended }
    }
}

impl AdmittingDescent {
    fn new(state: &State, bounds: &[PartitionBound], scale: CostScale) -> Self {
        let problem = state.dense.problem;
        let is_optional = |&id: &PartitionId| {
            bounds[id].count > problem.partitions[id].kept
                && problem.service_of(id).target != Target::EveryNode
                && !state.slots[state.slots_of(id).start].coupled
        };
        let optional: Vec<PartitionId> = problem.partition_ids().filter(is_optional).collect();
        let mut descent = QuadraticDescent::new(state, scale);
        descent.objective_weight *= MOVE_WEIGHT;
        let just_full = vec![[0.0; 4]; state.dense.width];
        let waiting = optional.iter().filter(|&&id| state.counts[id] < bounds[id].count);
        let size = |&id: &PartitionId| -> f32 {
            descent.penalty.change(state, &just_full, problem.partitions[id].fresh.secondary, state.dense.no_load)
        };
        let mean_size = waiting.clone().map(size).sum::<f32>() / waiting.count().max(1) as f32;
        Self { descent, optional, price: FIRST_PRICE * mean_size }
    }

    /// Doubles the penalty and the offsets. Prices stay, but a replica's size counts for less beside its shape.
    fn double_price(&mut self, state: &State, margins: &[f64]) {
        self.price *= 2.0;
        self.descent.penalty.update_multipliers(state, margins, 2.0, 0.0);
    }

    /// Goes on until the room that is aimed for should be enough to take the overloads.
    fn converge(&mut self, state: &mut State, bounds: &[PartitionBound], margins: &[f64]) {
        for round in 1..=*ROUNDS.end() {
            if state.shared.is_over() {
                return;
            }
            self.round(state, bounds, margins);
            let room = margins[0] * state.open.count_ones(..) as f64;
            if ROUNDS.contains(&round) && self.descent.penalty.overload(state) < CONVERGED * room {
                return;
            }
        }
    }

    /// Admits, leaves out and trades, towards leaving the full nodes `margins` of room. Overloads may remain.
    fn round(&mut self, state: &mut State, bounds: &[PartitionBound], margins: &[f64]) {
        let Self { descent, optional, price } = self;
        let (before, after) = optional.split_at(state.rng.usize(..=optional.len()));
        for &id in after.iter().chain(before) {
            while state.counts[id] < bounds[id].count && enter(state, descent, id, *price) {}
            while withdraw(state, descent, id, *price) {}
        }
        descent.round(state, MIN_PAIRS_PER_NODE);
        descent.penalty.update_multipliers(state, margins, 1.0, 1.0);
        descent.scale_objective_weight(OBJECTIVE_WEIGHT_DECAY);
    }
}

/// Places one more replica of `partition` if some node that is tried takes it for less than `price`.
fn enter(state: &mut State, descent: &QuadraticDescent, partition: PartitionId, price: f32) -> bool {
    let is_waiting = |&id: &SlotId| state.slots[id].node == NOWHERE && state.slots[id].home == NOWHERE;
    let Some(id) = state.slots_of(partition).find(is_waiting) else { return false };
    let leads = state.slots[id].stateful && state.counts[partition] == 0;
    let load = state.slots[id].loads.of(leads);
    state.work += TRIAL_WORK * TRIALS as u64;
    (0..TRIALS).any(|_| {
        let node = state.dense.sample_node(partition, &mut state.rng);
        let penalty_delta =
            descent.penalty.change(state, &descent.penalty.shifted_excess(state, node), load, state.dense.no_load);
        penalty_delta < price && state.may_hold(id, node) && put_if_legal(state, id, node, leads)
    })
}

/// Leaves out a new replica of `partition` that adds more than `price` to its node.
fn withdraw(state: &mut State, descent: &QuadraticDescent, partition: PartitionId, price: f32) -> bool {
    state.slots_of(partition).any(|id| {
        let slot = state.slots[id];
        if slot.node == NOWHERE || slot.home != NOWHERE || (slot.primary && state.counts[partition] > 1) {
            return false;
        }
        state.work += TRIAL_WORK;
        let excess = descent.penalty.shifted_excess(state, slot.node);
        quadratic_penalty(&excess) > price
            && -descent.penalty.change(state, &excess, state.dense.no_load, slot.load()) > price
            && put_if_legal(state, id, NOWHERE, false)
    })
}

fn put_if_legal(state: &mut State, id: SlotId, node: NodeId, primary: bool) -> bool {
    let partition = state.slots[id].partition;
    state.begin();
    state.put(id, node, primary);
    let is_legal = state.is_legal(partition, &state.placement(partition));
    if !is_legal {
        state.undo(0);
    }
    is_legal
}
