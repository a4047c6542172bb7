//! One thread's copy of a layout, and the steps on it that several improvers share.

use std::sync::Arc;

use quorate_models::{CostModel, NodeId, NodeLoads, Objective, Values};

use crate::Technique;
use crate::context::Context;
use crate::dense::limits::Limits;
use crate::dense::slots::NOWHERE;
use crate::objectives::preserving_limits;
use crate::parameters::searcher::{
    ANNEALING_WEIGHT, BASE_EFFORT, CENTRE_TRIALS, CHECKING_WORK, COPYING_WORK, COST_TOLERANCE, EFFORT_PER_REPLICA,
    EFFORT_PER_VIOLATION, OVERSPENDING, OVERSPENT_MOVES, SPARE_VIOLATIONS,
};
use crate::search::balancing::Trade;
use crate::search::descent::Descent;
use crate::search::index_set::pick;
use crate::search::state::State;
use crate::shared::Incumbent;

pub(crate) struct Searcher<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) state: State<'a>,
    /// Whether its thread has no bounds to prove in between.
    pub(super) is_dedicated: bool,
    /// The checked layout that the state equals, or has since improved on by annealing.
    pub(super) held: Option<Arc<Incumbent>>,
    /// The state's cost and work when it last equalled `held`.
    pub(super) published: (f64, u64),
    /// The ceilings that the state's limits stand for, while it is annealing.
    pub(super) annealing: Option<Values>,
}

impl<'a> Searcher<'a> {
    pub(crate) fn new(context: &'a Context<'a>, seed: u64, is_dedicated: bool) -> Self {
        let mut state = context.start.clone();
        state.rng.seed(seed);
        Self { context, state, is_dedicated, held: None, published: (0.0, 0), annealing: None }
    }

    pub(crate) fn work(&self) -> u64 {
        self.state.work
    }

    /// Makes the state's cost stand for `unit`, which is `move-cost` or `moves`, in a search within `ceilings`.
    pub(crate) fn measure_in(&mut self, unit: Objective, ceilings: &Values) {
        let (context, counts) = (self.context, unit == Objective::Moves);
        if self.state.move_weights.unit() != unit {
            self.publish();
            self.state.set_move_weights(if counts { &context.count_weights } else { &context.dense.move_weights });
            self.published.0 = self.state.cost;
        }
        // Where moves are counted, the cost itself leads down to their ceiling.
        self.state.most_moves = if counts { u64::MAX } else { ceilings[Objective::Moves] };
    }

    /// The effort of a first attempt to remove all violations.
    pub(super) fn base_effort(&self) -> u64 {
        BASE_EFFORT + EFFORT_PER_REPLICA * self.state.slots.len() as u64
    }

    /// Whether quadratic-penalty descent pays here, and is switched on.
    pub(super) fn may_descend(&self) -> bool {
        self.context.shared.uses(Technique::Descent) && self.state.has_many_replicas_per_node()
    }

    /// Submits what annealing has gained since the last time.
    pub(crate) fn publish(&mut self) {
        if self.held.is_some() && self.state.cost < self.published.0 {
            self.submit(Technique::Annealing);
        }
    }

    /// Publishes if another thread has a new incumbent, before the state is made to follow that.
    pub(crate) fn publish_if_overtaken(&mut self, best: &Arc<Incumbent>) {
        if self.held.as_ref().is_some_and(|held| !Arc::ptr_eq(held, best)) {
            self.publish();
        }
    }

    /// Offers the state's layout as the find of `source`, and returns whether it is legal.
    pub(super) fn submit(&mut self, source: Technique) -> bool {
        self.state.commit();
        self.state.work += CHECKING_WORK * self.state.slots.len() as u64;
        self.held = self.context.shared.submit(self.state.layout(), source);
        self.published = (self.state.cost, self.state.work);
        self.held.is_some()
    }

    /// Makes the state the incumbent, and returns that.
    pub(super) fn catch_up(&mut self) -> Arc<Incumbent> {
        let best = self.context.shared.best().expect("only construction runs without an incumbent");
        if self.held.as_ref().is_none_or(|held| !Arc::ptr_eq(held, &best)) {
            self.state.adopt(&best.layout);
            (self.held, self.annealing) = (Some(Arc::clone(&best)), None);
            self.published = (self.state.cost, self.state.work);
        }
        best
    }

    /// Starts from the incumbent, under limits that keep the objectives with `ceilings` as good as they are there.
    pub(super) fn begin_from_incumbent(&mut self, ceilings: &Values) -> Arc<Incumbent> {
        let best = self.catch_up();
        self.let_go();
        self.preserve(ceilings, &best.report.loads);
        best
    }

    /// Goes on from the incumbent, under limits that keep the objectives with `ceilings` as good as they are there.
    pub(super) fn begin_annealing(&mut self, ceilings: &Values) {
        let best = self.catch_up();
        if self.annealing.replace(*ceilings) != Some(*ceilings) {
            self.preserve(ceilings, &best.report.loads);
            self.state.reset_weights(ANNEALING_WEIGHT * self.context.cost_scale.cheap_move);
        }
    }

    /// Starts from the presolve's placement, under the limits that `ceilings` allow and on the incumbent's nodes.
    pub(super) fn begin_afresh(&mut self, ceilings: &Values) {
        self.begin_afresh_on(ceilings, false);
    }

    /// The same, but if it may use `any_nodes`, those stay open that a ceiling on `nodes` would close.
    pub(super) fn begin_afresh_on(&mut self, ceilings: &Values, any_nodes: bool) {
        let context = self.context;
        self.let_go();
        self.copy(&context.start);
        self.state.set_limits(&Limits::implied(context.dense, ceilings));
        if let Some(best) = context.shared.best_within(ceilings) {
            let kept = if any_nodes { ceilings.with(Objective::Nodes, u64::MAX) } else { *ceilings };
            self.preserve(&kept, &best.report.loads);
            let state = &mut self.state;
            for (id, placement) in context.dense.problem.partition_ids().zip(&best.layout.placements) {
                let is_on_closed_node = state.placed(id).any(|slot| !state.open[state.slots[slot].node.index()]);
                if placement.len() != state.counts[id] as usize || is_on_closed_node {
                    state.assign(id, placement);
                }
            }
        }
        self.state.reset_weights_for_breakout(true, context.cost_scale);
    }

    /// Notes that the state is about to leave the layout that it holds.
    pub(super) fn let_go(&mut self) {
        (self.held, self.annealing) = (None, None);
    }

    /// Makes the state a copy of `other`, but keeps its own work, random numbers and measure of cost.
    pub(super) fn copy(&mut self, other: &State<'a>) {
        let (work, rng) = (self.state.work, self.state.rng.clone());
        let (weights, most_moves) = (self.state.move_weights, self.state.most_moves);
        self.state.clone_from(other);
        self.state.set_move_weights(weights);
        self.state.most_moves = most_moves;
        (self.state.work, self.state.rng) = (work + COPYING_WORK * other.slots.len() as u64, rng);
    }

    /// Sets limits and open nodes within which any layout is as good as the one with `loads` on each objective that
    /// has a ceiling, the cost of moves aside.
    pub(super) fn preserve(&mut self, ceilings: &Values, loads: &NodeLoads) {
        self.state.set_limits(&preserving_limits(self.state.dense, ceilings, loads));
        let limits_nodes = |objective: Objective| {
            matches!(objective.cost_model(), CostModel::Nodes) && ceilings.ceiling(objective).is_some()
        };
        let may_open = !Objective::ALL.into_iter().any(limits_nodes);
        for (node, &replicas) in loads.replicas.iter().enumerate() {
            self.state.open.set(node, replicas > 0 || may_open);
        }
    }

    /// The most that the state's cost can be within `ceilings`.
    pub(super) fn most_cost(&self, ceilings: &Values) -> f64 {
        self.state.move_weights.most_cost(ceilings) + COST_TOLERANCE
    }

    /// Tries to remove all violations by breakout search, after the `descent`.
    /// It gives up early where they are too many, or the cost is far above its ceiling.
    pub(super) fn restore_feasibility(&mut self, ceilings: &Values, descent: Descent, effort: u64) -> bool {
        if descent.slowness == 0 || !self.may_descend() {
            return self.state.breakout_while_gaining(effort);
        }
        let scale = self.context.cost_scale;
        let most_cost = OVERSPENDING * self.most_cost(ceilings) + OVERSPENT_MOVES * scale.cheap_move;
        let state = &mut self.state;
        // The descent keeps the couplings that hold, and mends none.
        state.repair_couplings(effort);
        state.descend(scale, most_cost, descent);
        let needed = EFFORT_PER_VIOLATION * (state.violation_count() as u64 + SPARE_VIOLATIONS);
        state.cost <= most_cost && state.breakout_while_gaining(effort.min(needed))
    }

    /// Anneals a feasible state until its cost is at most `goal`, or `effort` is spent.
    pub(super) fn anneal_down_to(&mut self, goal: f64, effort: u64) {
        let end = self.state.work + effort;
        self.state.commit();
        while self.state.cost > goal && self.state.work < end && !self.context.shared.is_over() {
            self.anneal_somewhere();
        }
    }

    /// Tries to bring the cost and the `imbalance` of a feasible state within `ceilings`, and submits it.
    /// Returns whether it is legal.
    pub(super) fn meet_budget(&mut self, ceilings: &Values, effort: u64, source: Technique) -> bool {
        self.anneal_down_to(self.most_cost(ceilings), effort);
        if let Some(goal) = ceilings.ceiling(Objective::Imbalance).filter(|_| self.state.bands.is_some()) {
            let (price, most_cost) = (self.state.prohibitive_price(self.context.cost_scale), self.most_cost(ceilings));
            let mut trade = Trade::new(&mut self.state, most_cost, price);
            self.state.descend_into_bands(&mut trade, goal);
        }
        self.submit(source)
    }

    /// Runs one episode of annealing, around a random node that has changes.
    pub(super) fn anneal_somewhere(&mut self) {
        let state = &mut self.state;
        let (nodes, mut centre) = (state.residents.len(), 0);
        for _ in 0..nodes.min(CENTRE_TRIALS) {
            centre = state.rng.usize(..nodes);
            let changed = pick(&state.changes_at[centre], &mut state.rng).map(|id| &state.slots[id]);
            if changed
                .is_some_and(|slot| slot.home != NOWHERE && state.dense.problem.may_stay(slot.partition, slot.home))
            {
                break;
            }
        }
        state.objective_weight = 1.0;
        state.anneal_around(NodeId::new(centre), &self.context.cost_scale);
    }
}
