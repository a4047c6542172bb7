//! Chooses which new replicas stay out when a large cluster cannot take them all.
//!
//! Staying out has one price for every replica. While the nodes are [smoothed](crate::search::descent), a replica leaves if
//! it adds more than that to the potential, and one that waits enters if it adds less. The offsets settle where the
//! nodes are just full, so those that stay out are those that take most of whatever is scarce where they could go.

use quorate_models::{NodeId, Objective, PartitionId, Target};

use super::Searcher;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::descent::{MIN_PAIRS_PER_NODE, OBJECTIVE_WEIGHT_DECAY};
use crate::search::cost_scale::CostScale;
use crate::search::descent::QuadraticDescent;
use crate::search::penalty::quadratic_penalty;
use crate::search::presolve::PartitionBound;
use crate::search::state::State;
use crate::shared::Stage;

/// Nodes that a waiting replica tries in each round.
const TRIALS: usize = 6;
/// With fewer replicas waiting, it is better to try them one by one.
const CROWD: u64 = 8;
/// Between one layout and the next.
const ROUNDS: std::ops::RangeInclusive<u32> = 5..=24;
/// The room that is aimed for on each full node, in typical loads. Each layout halves it.
const FIRST_MARGIN: f64 = 0.2;
/// The share of that room that the overloads may come to.
const SETTLED: f64 = 0.15;
/// The price of staying out, in potentials of a waiting replica. A higher one chooses better and settles later.
const FIRST_PENALTY: f32 = 4.0;
const SHARPENINGS: u32 = 3;

/// It lasts from one layout to the next, as its offsets take many rounds to settle.
pub(crate) struct PricedAdmission {
    descent: QuadraticDescent,
    /// The partitions that may have more or fewer replicas.
    optional: Vec<PartitionId>,
    /// The price of staying out.
    penalty: f32,
}

impl Searcher<'_> {
    /// Rationing comes first, and again whenever single admissions have had as much work.
    pub(crate) fn is_rationing_due(&self, stage: &Stage) -> bool {
        let campaign = &self.campaigns[Objective::Unplaced as usize];
        stage.value.is_some_and(|value| value >= self.context.least_unplaced + CROWD)
            && (stage.bound > self.context.least_unplaced || campaign.caution > 1)
            && self.most_cost(&stage.ceilings).is_infinite()
            && (campaign.descents <= SHARPENINGS || 2 * campaign.descending <= campaign.spent)
            && self.state.has_many_replicas_per_node()
    }

    pub(crate) fn ration(&mut self, stage: &Stage) {
        let (context, best, started) = (self.context, self.catch_up(), self.state.work);
        (self.held, self.annealing) = (None, None);
        let (state, campaign) = (&mut self.state, &mut self.campaigns[Objective::Unplaced as usize]);
        state.freeze(&stage.ceilings, &best.report.loads);
        // Rationing is slow to give a layout, so where much room is free, a plain one comes first.
        let Some(rationer) = &mut campaign.rationer else {
            state.reset_weights_for_breakout(false, context.prices);
            state.admit_what_fits(&context.presolve.partition_bounds);
            campaign.rationer = Some(PricedAdmission::new(state, &context.presolve.partition_bounds, context.prices));
            self.submit();
            return;
        };
        let halvings = if campaign.descents <= SHARPENINGS { campaign.descents } else { state.rng.u32(2..7) };
        let margins = vec![FIRST_MARGIN / f64::from(1 << halvings); 4 * state.dense.width];
        if (1..=SHARPENINGS).contains(&campaign.descents) {
            rationer.sharpen(state, &margins);
        }
        rationer.settle(state, &context.presolve.partition_bounds, &margins);
        state.reset_weights_for_breakout(false, context.prices);
        if self.fit(&stage.ceilings, 1, self.base_effort() / 4) || self.state.leave_out_until_feasible() {
            self.submit();
        }
        let campaign = &mut self.campaigns[Objective::Unplaced as usize];
        campaign.descents += 1;
        campaign.descending += self.state.work - started;
    }
}

impl PricedAdmission {
    fn new(state: &State, partition_bounds: &[PartitionBound], prices: CostScale) -> Self {
        let problem = state.dense.problem;
        let is_optional = |&id: &PartitionId| {
            partition_bounds[id].count > problem.partitions[id].kept
                && problem.service_of(id).target != Target::EveryNode
                && !state.slots[state.slots_of(id).start].coupled
        };
        let optional: Vec<PartitionId> = problem.partition_ids().filter(is_optional).collect();
        let mut descent = QuadraticDescent::new(state, prices);
        // Leaving out costs nothing, so it gets the first chance to relieve a node.
        descent.objective_weight *= 4.0;
        let level = vec![[0.0; 4]; state.dense.width];
        let waiting = optional.iter().filter(|&&id| state.counts[id] < partition_bounds[id].count);
        let size = |&id: &PartitionId| -> f32 {
            descent.penalty.change(state, &level, problem.partitions[id].fresh.secondary, state.dense.no_load)
        };
        let mean_size = waiting.clone().map(size).sum::<f32>() / waiting.count().max(1) as f32;
        Self { descent, optional, penalty: FIRST_PENALTY * mean_size }
    }

    /// Doubles the penalty and the offsets. CostScale stay, but a replica's size counts for less beside its shape.
    fn sharpen(&mut self, state: &State, margins: &[f64]) {
        self.penalty *= 2.0;
        self.descent.penalty.update_multipliers(state, margins, 2.0, 0.0);
    }

    /// Goes on until the room that is aimed for should be enough to take the overloads.
    fn settle(&mut self, state: &mut State, partition_bounds: &[PartitionBound], margins: &[f64]) {
        for round in 1..=*ROUNDS.end() {
            if state.shared.is_over() {
                return;
            }
            self.round(state, partition_bounds, margins);
            let room = margins[0] * state.open.count_ones(..) as f64;
            if ROUNDS.contains(&round) && self.descent.penalty.overload(state) < SETTLED * room {
                return;
            }
        }
    }

    /// Admits, leaves out and trades, towards leaving the full nodes `margins` of room. Overloads may remain.
    fn round(&mut self, state: &mut State, partition_bounds: &[PartitionBound], margins: &[f64]) {
        let Self { descent, optional, penalty } = self;
        let (before, after) = optional.split_at(state.rng.usize(..=optional.len()));
        for &id in after.iter().chain(before) {
            while state.counts[id] < partition_bounds[id].count && state.enter(descent, id, *penalty) {}
            while state.withdraw(descent, id, *penalty) {}
        }
        descent.round(state, MIN_PAIRS_PER_NODE);
        descent.penalty.update_multipliers(state, margins, 1.0, 1.0);
        descent.scale_objective_weight(OBJECTIVE_WEIGHT_DECAY);
    }
}

impl State<'_> {
    /// Places one more replica of `partition` if some node that is tried takes it for less than `penalty`.
    fn enter(&mut self, descent: &QuadraticDescent, partition: PartitionId, penalty: f32) -> bool {
        let is_waiting = |&id: &SlotId| self.slots[id].node == NOWHERE && self.slots[id].home == NOWHERE;
        let Some(id) = self.slots_of(partition).find(is_waiting) else { return false };
        let leads = self.slots[id].stateful && self.counts[partition] == 0;
        let load = self.slots[id].loads.of(leads);
        self.work += 4 * TRIALS as u64;
        (0..TRIALS).any(|_| {
            let node = self.dense.sample_node(partition, &mut self.rng);
            let penalty_delta =
                descent.penalty.change(self, &descent.penalty.shifted_excess(self, node), load, self.dense.no_load);
            penalty_delta < penalty && self.may_hold(id, node) && self.put_if_legal(id, node, leads)
        })
    }

    /// Leaves out a new replica of `partition` that adds more than `penalty` to its node.
    fn withdraw(&mut self, descent: &QuadraticDescent, partition: PartitionId, penalty: f32) -> bool {
        self.slots_of(partition).any(|id| {
            let slot = self.slots[id];
            if slot.node == NOWHERE || slot.home != NOWHERE || (slot.primary && self.counts[partition] > 1) {
                return false;
            }
            self.work += 4;
            let heights = descent.penalty.shifted_excess(self, slot.node);
            quadratic_penalty(&heights) > penalty
                && -descent.penalty.change(self, &heights, self.dense.no_load, slot.load()) > penalty
                && self.put_if_legal(id, NOWHERE, false)
        })
    }

    fn put_if_legal(&mut self, id: SlotId, node: NodeId, primary: bool) -> bool {
        let partition = self.slots[id].partition;
        self.begin();
        self.put(id, node, primary);
        let is_legal = self.is_legal(partition, &self.placement(partition));
        if !is_legal {
            self.undo(0);
        }
        is_legal
    }
}
