//! Lowers the cost of moves: by annealing the incumbent, and by starting over, from the prover's patterns or by smoothing.

use quorate_models::{NodeId, Objective, Values};

use super::Searcher;
use crate::dense::slots::NOWHERE;
use crate::search::index_set::pick;
use crate::search::state::State;
use crate::shared::Stage;

/// As shares of the incumbent's cost: a gap that is worth starting over for, and a result that is worth trying again.
const WIDE_GAP: f64 = 0.08;
const PROMISING: f64 = 1.1;

impl Searcher<'_> {
    /// Follows the prover's latest suggestion if one is due. The better they do, the sooner the next.
    fn try_suggestion(&mut self, stage: &Stage) -> bool {
        let (count, due) = self.followed;
        let Some(suggestion) = (self.state.work >= due).then(|| self.context.take_suggestion()).flatten() else {
            return false;
        };
        self.publish();
        let started = self.state.work;
        self.round_suggestion(&suggestion);
        let patience = count.min(self.state.rng.u32(2..7));
        let cost = self.repair_rounding(&suggestion, patience);
        let gap = stage.value.map_or(f64::MAX, |value| (value - stage.bound) as f64);
        let pause = if cost.is_some_and(|cost| cost - (stage.bound as f64) < 1.2 * gap) { 0.2 } else { 1.5 };
        self.followed = (count + 1, self.state.work + ((self.state.work - started) as f64 * pause) as u64);
        true
    }

    /// Smooths afresh from today's layout, each time more slowly, if the gap is wide and that is due.
    /// Where the nodes end up nearly full, annealing finds too little room to change much.
    fn try_refit(&mut self, stage: &Stage) -> bool {
        let (campaign, prices) = (&self.campaigns[stage.objective as usize], self.context.prices);
        let (value, slowness) = (stage.value.unwrap_or(0) as f64, 2 << campaign.descents.min(12));
        let share = if campaign.failures == 0 { 3.0 } else { 0.5 / f64::from(campaign.failures) };
        let work = campaign.descending + self.base_effort() * u64::from(slowness);
        let is_due = stage.objective == Objective::MoveCost
            && value - stage.bound as f64 > (WIDE_GAP * value).max(20.0 * prices.cheap_move)
            && (work as f64) < share * (self.state.work - campaign.descending) as f64;
        if !is_due || !self.state.has_many_replicas_per_node() {
            return false;
        }
        self.publish();
        let (started, effort) = (self.state.work, self.base_effort());
        self.begin_afresh(&stage.ceilings);
        let mut ceilings = stage.ceilings;
        ceilings[Objective::MoveCost] = (value * PROMISING) as u64;
        let is_promising = self.fit(&ceilings, slowness, effort) && self.state.cost < self.most_cost(&ceilings);
        if is_promising {
            ceilings[Objective::MoveCost] = value as u64;
            self.meet_budget(&ceilings, (self.state.work - started) / 4);
        }
        let campaign = &mut self.campaigns[stage.objective as usize];
        campaign.failures = if is_promising { 0 } else { campaign.failures + 1 };
        campaign.descents += 1;
        campaign.descending += self.state.work - started;
        true
    }

    pub(crate) fn lower_cost(&mut self, stage: &Stage) {
        if self.try_refit(stage) || self.try_suggestion(stage) {
            return;
        }
        let best = self.catch_up();
        if self.annealing.replace(stage.ceilings) != Some(stage.ceilings) {
            self.state.freeze(&stage.ceilings, &best.report.loads);
            self.state.reset_weights(self.context.prices.cheap_move * 0.5);
        }
        self.episode();
        // Checking a layout takes time in proportion to its size, so gains are published in batches.
        let meets_bound = self.state.cost < stage.bound as f64 + 0.5;
        if meets_bound || self.state.work > self.published.1 + 200 * self.state.slots.len() as u64 {
            self.publish();
        }
    }

    /// Anneals around a random node that has changes.
    pub(crate) fn episode(&mut self) {
        let state = &mut self.state;
        let nodes = state.residents.len();
        let mut centre = 0;
        for _ in 0..nodes.min(64) {
            centre = state.rng.usize(..nodes);
            if state.has_avoidable_change(centre) {
                break;
            }
        }
        state.objective_weight = 1.0;
        state.anneal_around(NodeId::new(centre), &self.context.prices);
    }

    /// The most that the state's cost can be within `ceilings`.
    pub(crate) fn most_cost(&self, ceilings: &Values) -> f64 {
        let ceiling =
            |objective| if ceilings[objective] == u64::MAX { f64::INFINITY } else { ceilings[objective] as f64 };
        let (very_high, price) = (ceiling(Objective::VeryHighMoves), self.state.very_high_surcharge);
        match ceiling(Objective::MoveCost) {
            cost if price == 0.0 => cost + 0.5,
            cost => cost + very_high * price + 0.5,
        }
    }

    /// Anneals a feasible state until its cost is within `ceilings`, and offers it. Returns whether it is legal.
    pub(crate) fn meet_budget(&mut self, ceilings: &Values, effort: u64) -> bool {
        let (ceiling, end) = (self.most_cost(ceilings), self.state.work + effort);
        self.state.commit();
        while self.state.cost > ceiling && self.state.work < end && !self.context.shared.is_over() {
            self.episode();
        }
        self.submit()
    }
}

impl State<'_> {
    fn has_avoidable_change(&mut self, node: usize) -> bool {
        pick(&self.changes_at[node], &mut self.rng)
            .map(|id| &self.slots[id])
            .is_some_and(|slot| slot.home != NOWHERE && self.dense.problem.may_stay(slot.partition, slot.home))
    }
}
