//! Lowers any objective that is not a cost on moves: it aims at a better value, and makes the layout fit.
//!
//! The aim is a set of limits, of open nodes or of further replicas, which [`aim`] derives from the cost model. The step
//! grows until the first miss. Each miss halves it, and at the smallest step each miss buys more effort for the next.

use std::sync::Arc;

use quorate_models::Objective;

use super::closing::{Closing, evacuate};
use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::objectives::{Aim, Target, aim};
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::WITHOUT_REST;
use crate::parameters::tightening::{
    BUDGET_SLOWNESS, CLOSING_NOISE, GALLOP, PERSISTENCE_PARTS, POLISHING_PARTS, RESUMPTIONS, RETREAT_PARTS, Style,
    THRIFTY_MARGIN,
};
use crate::search::descent::Descent;
use crate::shared::{Incumbent, Stage};

pub(super) struct Tightening {
    style: Style,
    stride: Option<Stride>,
    /// Failures in a row at the smallest step.
    failures: u32,
    /// The incumbent that the last attempt failed to beat, if the state is still where that attempt left it.
    resumable: Option<Arc<Incumbent>>,
}

/// How much of the gap the next attempt is to close.
#[derive(Clone, Copy)]
enum Stride {
    /// At the start, the gap halved this many times.
    First(u32),
    /// Until an attempt fails, all but the gap halved this many times.
    AllBut(u32),
    /// After that, the gap halved this many times.
    Halved(u32),
}

impl Stride {
    fn step(self, gap: u64) -> u64 {
        let halved = |times| gap.checked_shr(times).unwrap_or(0).max(1);
        match self {
            Self::First(times) | Self::Halved(times) => halved(times),
            Self::AllBut(times) => (gap - halved(times)).max(1),
        }
    }

    /// The stride after an attempt at `step`.
    fn next(self, step: u64, has_succeeded: bool) -> Self {
        match (self, has_succeeded) {
            (Self::First(_), true) => Self::AllBut(*GALLOP.start()),
            (Self::AllBut(times), true) => Self::AllBut((times + 1).min(*GALLOP.end())),
            (Self::Halved(times), true) => Self::Halved(times.saturating_sub(1).max(1)),
            (Self::AllBut(_), false) => Self::Halved(1),
            (Self::First(times) | Self::Halved(times), false) => Self::Halved(times + u32::from(step > 1)),
        }
    }
}

impl Improver for Tightening {
    fn profile(&self) -> (Technique, Pace) {
        (self.style.technique, WITHOUT_REST)
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.publish();
        let (best, is_resumed) = self.starting_point(searcher, stage.objective);
        // Another thread may have changed the incumbent since the stage was read, and the gap is that of the old one.
        if Some(best.report.values[stage.objective]) == stage.value {
            self.attempt(searcher, stage, best, is_resumed);
        }
        Payoff::Continues
    }
}

impl Tightening {
    pub(super) fn new(style: Style) -> Self {
        Self { style, stride: None, failures: 0, resumable: None }
    }

    /// Whether the last attempt failed at the smallest step.
    pub(super) fn is_stuck(&self) -> bool {
        self.failures > 0
    }

    /// The layout to beat, and whether the state goes on from the last attempt and not from that layout.
    fn starting_point(&mut self, searcher: &mut Searcher, objective: Objective) -> (Arc<Incumbent>, bool) {
        let value = searcher.context.shared.best().map(|best| best.report.values[objective]);
        let is_current =
            |from: &Arc<Incumbent>| searcher.held.is_none() && value == Some(from.report.values[objective]);
        match self.resumable.take().filter(is_current) {
            Some(from) => (from, true),
            None => (searcher.catch_up(), false),
        }
    }

    fn attempt(&mut self, searcher: &mut Searcher, stage: &Stage, best: Arc<Incumbent>, is_resumed: bool) {
        let (style, failures, ceilings) = (self.style, self.failures, &stage.ceilings);
        let value = best.report.values[stage.objective];
        let first = if style.packs { searcher.state.dense.width.ilog2() } else { 0 };
        let stride = self.stride.unwrap_or(Stride::First(first));
        let step = stride.step(value - stage.bound);
        // Where nodes hold many replicas, those that have moved already can do nearly all the fitting.
        let is_fine_grained = style.packs && searcher.state.has_many_replicas_per_node();
        searcher.let_go();
        searcher.preserve(ceilings, &best.report.loads);
        let has_budget =
            style.prices_moves || Objective::on_moves().any(|(moves, _)| ceilings.ceiling(moves).is_some());
        let heeds_cost = has_budget || is_fine_grained || (failures == 0 && !style.packs);
        if !is_resumed || heeds_cost != (searcher.state.objective_weight > 0.0) {
            searcher.state.reset_weights_for_breakout(heeds_cost, searcher.context.cost_scale);
        }
        let effort = (searcher.base_effort() as f64 * style.effort) as u64;
        let effort = effort.min(style.most_effort_per_unit.saturating_mul(step)) * luby(failures + 1);
        let persists = is_fine_grained && step == 1 && !has_budget;
        // Attempts with a descent and without take turns, unless they persist: a long search needs a good start.
        let slowness = u32::from(failures % 2 == 0 || persists)
            * luby(failures / 2 + 1) as u32
            * if has_budget { BUDGET_SLOWNESS } else { 1 };
        let loads = &best.report.loads;
        let target = Target {
            objective: stage.objective,
            ceilings,
            loads,
            from: value,
            to: value - step,
            is_stuck: failures > 0,
        };
        let is_aimed = take_aim(searcher, &target, has_budget);
        let is_reached = is_aimed
            && (searcher.restore_feasibility(ceilings, Descent { slowness, is_exact_fit: persists }, effort)
                || (persists && persist(searcher, stage, effort)));
        if is_reached && style.prices_moves {
            searcher.anneal_down_to(0.0, effort / POLISHING_PARTS);
        }
        let is_better =
            is_reached && searcher.meet_budget(ceilings, effort, style.technique) && holds_better(searcher, &best);
        self.stride = Some(stride.next(step, is_better));
        self.failures = if is_better { 0 } else { failures + u32::from(step == 1) };
        if is_aimed && !is_reached && step > 1 && style.gains_from_a_miss {
            retreat(searcher, stage, &best);
        } else if !is_reached && style.can_resume && !has_budget && !(failures + 1).is_multiple_of(RESUMPTIONS) {
            self.resumable = Some(best);
        }
    }
}

/// Changes the state so that it reaches `target` once it is feasible. Returns whether it could.
fn take_aim(searcher: &mut Searcher, target: &Target, is_thrifty: bool) -> bool {
    let (context, state) = (searcher.context, &mut searcher.state);
    match aim(context.dense, target, &mut state.rng) {
        Aim::Admit(replicas) => state.admit(replicas, &context.presolve.partition_bounds),
        Aim::Nodes(most) => {
            let cover = context.cover(&target.ceilings.with(target.objective, target.to));
            let closing = match (is_thrifty, target.is_stuck) {
                (true, false) => Closing::thrifty(0.0).with_margin(THRIFTY_MARGIN),
                (true, true) => Closing::thrifty(state.rng.f64()),
                (false, is_stuck) => Closing::roomy(if is_stuck { CLOSING_NOISE } else { 0.0 }),
            };
            closing.choose(state, &cover, most) && evacuate(state)
        }
        Aim::Limits(limits) => {
            state.set_limits(&limits);
            true
        }
    }
}

/// Goes on with breakout search until `effort` brings no fewer violations, or another thread has done the job.
/// The last nodes of a large cluster fit only slowly, and starting again would lose all that.
fn persist(searcher: &mut Searcher, stage: &Stage, effort: u64) -> bool {
    let (shared, state) = (searcher.context.shared, &mut searcher.state);
    let (mut fewest, mut end) = (state.violation_count(), state.work + effort);
    while state.work < end && !shared.is_over() && shared.stage().is_some_and(|now| now.value == stage.value) {
        if state.breakout(effort.div_ceil(PERSISTENCE_PARTS)) {
            return true;
        } else if state.violation_count() < fewest {
            (fewest, end) = (state.violation_count(), state.work + effort);
        }
    }
    false
}

/// An aim that was missed may still have been neared, so this goes back to the limits of `best` and submits what there is.
fn retreat(searcher: &mut Searcher, stage: &Stage, best: &Incumbent) {
    searcher.preserve(&stage.ceilings, &best.report.loads);
    let effort = searcher.base_effort() / RETREAT_PARTS;
    if searcher.state.cost <= searcher.most_cost(&stage.ceilings) && searcher.state.breakout(effort) {
        searcher.submit(Technique::Tightening);
    }
}

fn holds_better(searcher: &Searcher, other: &Incumbent) -> bool {
    let rank = |incumbent: &Incumbent| incumbent.report.values.ranked(&searcher.context.shared.order);
    searcher.held.as_ref().is_some_and(|held| rank(held) < rank(other))
}

/// Luby's sequence 1, 1, 2, 1, 1, 2, 4, …, whose restart lengths waste little whatever the right length is.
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
        shared.offer(layout.clone(), Technique::Given);
        let dense = DenseProblem::new(&problem, &shared.order);
        let (context, stale) = (Context::new(&shared, &dense).unwrap(), shared.stage().unwrap());
        let new = Replica { node: NodeId(0), origin: None, primary: false };
        layout.placements[1..].iter_mut().for_each(|placement| placement.push(new));
        shared.offer(layout, Technique::Given);

        let mut searcher = Searcher::new(&context, 0, false);
        let mut tightening = Tightening::new(crate::parameters::tightening::UNPLACED);
        // Half of the old gap is more than all of the new one.
        tightening.stride = Some(Stride::Halved(1));
        tightening.step(&mut searcher, &stale);
        assert_eq!(shared.stage().unwrap().value, Some(1));
        tightening.step(&mut searcher, &shared.stage().unwrap());
        assert_eq!(shared.best().unwrap().report.values[Objective::Unplaced], 0);
    }
}
