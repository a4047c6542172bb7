//! Lowers the objectives that are not costs: [aim](super::aim) at a better value, and make the layout fit.

use std::sync::Arc;

use quorate_models::{Objective, Values};

use super::Searcher;
use super::priced_admission::PricedAdmission;
use super::soft_capacity::SoftCapacityDescent;
use crate::bounds::demand::Demands;
use crate::shared::{Incumbent, Stage};

/// Annealing seldom wins back more than this.
const OVERSPENDING: f64 = 1.2;
/// What a squeeze gets after smoothing.
const EFFORT_PER_BREACH: u64 = 10_000;
const MOST_FINISHING_EFFORT: u64 = 3_000_000;

/// How the attempts on one objective have gone.
#[derive(Default)]
pub(crate) struct Campaign {
    pub(crate) spent: u64,
    /// How many times the gap is halved to give the next step.
    pub(crate) caution: u32,
    /// Failures in a row at the smallest step.
    pub(crate) failures: u32,
    /// Whether the state is still where the last, failed attempt left it.
    resumable: Option<Arc<Incumbent>>,
    pub(crate) demands: Option<Demands>,
    pub(crate) rationer: Option<PricedAdmission>,
    pub(crate) spiller: Option<SoftCapacityDescent>,
    /// The work spent on descents, which are the attempts that aim at no value.
    pub(crate) descending: u64,
    pub(crate) descents: u32,
}

impl Searcher<'_> {
    pub(crate) fn tighten(&mut self, stage: &Stage) {
        let (shared, index) = (self.context.shared, stage.objective as usize);
        let Some(value) = stage.value else { return };
        self.publish();
        // The aim follows the bound, and one far too low would move replicas for nothing.
        self.context.count(stage.objective, &stage.ceilings);
        if shared.bound(stage.objective, &stage.ceilings) > stage.bound {
            return;
        }
        if stage.objective == Objective::Reserve && self.is_descent_due() {
            return self.descend_reserve(stage);
        }
        if stage.objective == Objective::Unplaced && self.is_rationing_due(stage) {
            return self.ration(stage);
        }
        let campaign = &mut self.campaigns[index];
        // The more metrics, the further a bound is from what fits, and a miss on `nodes` gains nothing.
        if stage.objective == Objective::Nodes && campaign.demands.is_none() {
            campaign.caution = self.state.dense.width.ilog2();
        }
        let Campaign { caution, failures, .. } = *campaign;
        let step = ((value - stage.bound) >> caution.min(63)).max(1);
        let resumed = self.campaigns[index].resumable.take().filter(|from| {
            self.held.is_none()
                && shared
                    .best()
                    .is_some_and(|best| best.report.values[stage.objective] == from.report.values[stage.objective])
        });
        let is_resumed = resumed.is_some();
        let best = resumed.unwrap_or_else(|| self.catch_up());
        // Another thread may have changed the incumbent since the stage was read, and the step was made for the old one.
        if best.report.values[stage.objective] != value {
            return;
        }
        (self.held, self.annealing) = (None, None);
        self.state.freeze(&stage.ceilings, &best.report.loads);
        let has_budget =
            [Objective::MoveCost, Objective::VeryHighMoves].iter().any(|&cost| stage.ceilings[cost] != u64::MAX);
        let thrifty = has_budget
            || (failures == 0 && (stage.objective != Objective::Nodes || self.state.has_many_replicas_per_node()));
        if !is_resumed || thrifty != (self.state.objective_weight > 0.0) {
            self.state.reset_weights_for_breakout(thrifty, self.context.prices);
        }
        let effort = match stage.objective {
            Objective::Unplaced => (self.base_effort() / 8).min(20_000 * step),
            Objective::Nodes => self.base_effort() * 4,
            _ => self.base_effort(),
        };
        let effort = effort * luby(failures + 1);
        // Within a budget, cheaper moves are what counts.
        let slowness =
            if failures % 2 == 1 { 0 } else { luby(failures / 2 + 1) as u32 * if has_budget { 2 } else { 1 } };
        let is_aimed = self.aim(stage, step, &best);
        let is_reached = is_aimed && self.fit(&stage.ceilings, slowness, effort);
        let is_better = is_reached && self.meet_budget(&stage.ceilings, effort) && self.holds_better_than(&best);
        let campaign = &mut self.campaigns[index];
        match (is_better, step) {
            (true, _) => (campaign.caution, campaign.failures) = (caution.saturating_sub(1).max(1), 0),
            (false, 1) => campaign.failures += 1,
            (false, _) => campaign.caution += 1,
        }
        if is_aimed && !is_reached && step > 1 && matches!(stage.objective, Objective::Peak | Objective::Imbalance) {
            self.retreat(stage, &best);
        } else if !is_reached && stage.objective == Objective::Peak && !has_budget && failures % 8 != 7 {
            self.campaigns[index].resumable = Some(best);
        }
    }

    /// Tries to remove all breaches, after smoothing unless `slowness` is 0.
    /// It gives up early where they are too many, or the cost is far above its ceiling.
    pub(crate) fn fit(&mut self, ceilings: &Values, slowness: u32, effort: u64) -> bool {
        let most_cost = OVERSPENDING * self.most_cost(ceilings) + 4.0 * self.context.prices.cheap_move;
        let state = &mut self.state;
        if slowness == 0 || !state.has_many_replicas_per_node() {
            return state.breakout_while_gaining(effort);
        }
        state.descend(self.context.prices, most_cost, slowness);
        let breaches = state.overloaded.members().len() + state.side_constraints.violated.members().len();
        state.cost <= most_cost
            && state.breakout_while_gaining(
                effort.min(EFFORT_PER_BREACH * (breaches as u64 + 20)).min(MOST_FINISHING_EFFORT),
            )
    }

    /// An aim that was missed may still have been neared, so this offers what there is.
    fn retreat(&mut self, stage: &Stage, best: &Incumbent) {
        self.state.freeze(&stage.ceilings, &best.report.loads);
        if self.state.cost <= self.most_cost(&stage.ceilings) && self.state.breakout(self.base_effort() / 16) {
            self.submit();
        }
    }

    fn holds_better_than(&self, other: &Incumbent) -> bool {
        let rank = |incumbent: &Incumbent| incumbent.report.values.ranked(&self.context.shared.order);
        self.held.as_ref().is_some_and(|held| rank(held) < rank(other))
    }
}

/// 1, 1, 2, 1, 1, 2, 4, …: restart lengths that waste little whatever the right length is.
fn luby(index: u32) -> u64 {
    match (index + 1).next_power_of_two() {
        size if size == index + 1 => u64::from(size / 2),
        size => luby(index + 1 - size / 2),
    }
}

#[cfg(test)]
mod tests {
    use quorate_models::{Description, Layout, NodeId, Problem, Replica};

    use super::*;
    use crate::context::Context;
    use crate::dense::DenseProblem;
    use crate::{Options, SharedState};

    #[test]
    fn a_stage_that_another_thread_has_overtaken_is_left() {
        let written = serde_json::json!({"version": 1, "nodes": [{"name": "a"}],
                                         "services": [{"name": "s", "kind": "stateless", "target": 1, "partitions": 6}]});
        let (problem, options) =
            (Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap(), Options::default());
        let shared = SharedState::new(&problem, &options);
        let mut layout = Layout::today(&problem);
        shared.offer(layout.clone(), crate::Technique::Given);
        let dense = DenseProblem::new(&problem, &shared.order);
        let (context, stale) = (Context::new(&shared, &dense).unwrap(), shared.stage().unwrap());
        let new = Replica { node: NodeId(0), origin: None, primary: false };
        layout.placements[1..].iter_mut().for_each(|placement| placement.push(new));
        shared.offer(layout, crate::Technique::Given);

        let mut searcher = Searcher::new(&context, 0);
        // Half of the old gap is more than all of the new one.
        searcher.campaigns[Objective::Unplaced as usize].caution = 1;
        searcher.tighten(&stale);
        assert_eq!(shared.stage().unwrap().value, Some(1));
        searcher.step();
        assert_eq!(shared.best().unwrap().report.values[Objective::Unplaced], 0);
    }
}
