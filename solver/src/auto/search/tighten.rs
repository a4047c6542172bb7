//! Lowers the objectives that are not costs: ask for a better value, turn that into limits, and squeeze.

use std::sync::Arc;

use quorate_models::{BalanceTerm, NodeLoads, Objective, Values};

use super::Searcher;
use super::rationing::Rationer;
use super::spilling::Spiller;
use super::state::State;
use crate::auto::demand::Demands;
use crate::auto::limits::Limits;
use crate::board::{Incumbent, Stage};

/// Annealing seldom wins back more than this.
const OVERSPENDING: f64 = 1.2;
/// What a squeeze gets after smoothing.
const EFFORT_PER_BREACH: u64 = 10_000;
const MOST_FINISHING_EFFORT: u64 = 3_000_000;

/// How the attempts on one objective have gone.
#[derive(Default)]
pub(super) struct Campaign {
    pub(super) spent: u64,
    /// How many times the gap is halved to give the next step.
    pub(super) caution: u32,
    /// Failures in a row at the smallest step.
    pub(super) failures: u32,
    /// Whether the state is still where the last, failed attempt left it.
    resumable: Option<Arc<Incumbent>>,
    demands: Option<Demands>,
    pub(super) rationer: Option<Rationer>,
    pub(super) spiller: Option<Spiller>,
    /// The work spent on descents, which are the attempts that aim at no value.
    pub(super) descending: u64,
    pub(super) descents: u32,
}

impl Searcher<'_> {
    pub(super) fn tighten(&mut self, stage: &Stage) {
        let (board, index) = (self.context.board, stage.objective as usize);
        let Some(value) = stage.value else { return };
        self.publish();
        // The aim follows the bound, and one far too low would move replicas for nothing.
        self.context.count(stage.objective, &stage.ceilings);
        if board.bound(stage.objective, &stage.ceilings) > stage.bound {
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
            campaign.caution = self.state.frame.width.ilog2();
        }
        let Campaign { caution, failures, .. } = *campaign;
        let step = ((value - stage.bound) >> caution.min(63)).max(1);
        let resumed = self.campaigns[index].resumable.take().filter(|from| {
            self.held.is_none()
                && board
                    .best()
                    .is_some_and(|best| best.report.values[stage.objective] == from.report.values[stage.objective])
        });
        let is_resumed = resumed.is_some();
        let best = resumed.unwrap_or_else(|| self.catch_up());
        (self.held, self.annealing) = (None, None);
        self.state.freeze(&stage.ceilings, &best.report.loads);
        let has_budget =
            [Objective::MoveCost, Objective::VeryHighMoves].iter().any(|&cost| stage.ceilings[cost] != u64::MAX);
        let thrifty = has_budget || (failures == 0 && (stage.objective != Objective::Nodes || self.state.is_fluid()));
        if !is_resumed || thrifty != (self.state.thrift > 0.0) {
            self.state.prepare(thrifty, self.context.prices);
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
        let is_aimed = self.aim(stage, value - step, &best);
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

    /// Tries to remove all breaches, after smoothing unless `slowness` is 0. It gives up early where they are too many, or the cost is far above its ceiling.
    pub(super) fn fit(&mut self, ceilings: &Values, slowness: u32, effort: u64) -> bool {
        let most_cost = OVERSPENDING * self.most_cost(ceilings) + 4.0 * self.context.prices.cheap_move;
        let state = &mut self.state;
        if slowness == 0 || !state.is_fluid() {
            return state.persevere(effort);
        }
        state.smooth(self.context.prices, most_cost, slowness);
        let breaches = state.overloaded.members().len() + state.ties.broken.members().len();
        state.cost <= most_cost
            && state.persevere(effort.min(EFFORT_PER_BREACH * (breaches as u64 + 20)).min(MOST_FINISHING_EFFORT))
    }

    /// An aim that was missed may still have been neared, so this offers what there is.
    fn retreat(&mut self, stage: &Stage, best: &Incumbent) {
        self.state.freeze(&stage.ceilings, &best.report.loads);
        if self.state.cost <= self.most_cost(&stage.ceilings) && self.state.squeeze(self.base_effort() / 16) {
            self.submit();
        }
    }

    fn holds_better_than(&self, other: &Incumbent) -> bool {
        let rank = |incumbent: &Incumbent| incumbent.report.values.ranked(&self.context.board.order);
        self.held.as_ref().is_some_and(|held| rank(held) < rank(other))
    }

    /// Changes the state so that, once feasible, it has at most `target` of the stage's objective.
    fn aim(&mut self, stage: &Stage, target: u64, best: &Incumbent) -> bool {
        let (context, state, loads) = (self.context, &mut self.state, &best.report.loads);
        let frame = state.frame;
        let value = best.report.values[stage.objective];
        let mut limits = Limits::frozen(frame, &stage.ceilings, loads);
        match stage.objective {
            Objective::Unplaced => return state.admit(value - target, &context.survey.alone),
            Objective::Nodes => {
                let slack = stage.ceilings[Objective::Unplaced] - context.least_unplaced;
                let campaign = &mut self.campaigns[Objective::Nodes as usize];
                let demands = campaign.demands.get_or_insert_with(|| Demands::new(context, slack));
                return state.close_nodes(demands, &stage.ceilings, target as usize, campaign.failures);
            }
            Objective::Peak => limits.cap_each(frame, |_, _, capacity| capacity.load_at(target)),
            Objective::Reserve => {
                let mut shares = Shares::new(value, target, &mut state.rng);
                limits.cap_each(frame, |node, metric, capacity| {
                    capacity
                        .normal
                        .saturating_add(capacity.load_at(shares.reduce(capacity.reserve(loads.on(node)[metric]))))
                });
            }
            Objective::Imbalance => {
                let is_stuck = self.campaigns[Objective::Imbalance as usize].failures > 0;
                let mut shares = Shares::new(value, target, &mut state.rng);
                for term in &frame.problem.balance {
                    narrow(term, loads, &mut shares, is_stuck, &mut limits, state);
                }
            }
            Objective::MoveCost | Objective::VeryHighMoves => unreachable!("costs are annealed"),
        }
        state.set_limits(&limits);
        true
    }
}

/// Shares a reduction among the parts of a sum, in proportion, rounding at random.
struct Shares {
    ratio: f64,
    owed: f64,
}

impl Shares {
    fn new(value: u64, target: u64, rng: &mut fastrand::Rng) -> Self {
        Self { ratio: (value - target) as f64 / value as f64, owed: rng.f64() }
    }

    fn reduce(&mut self, part: u64) -> u64 {
        self.owed += part as f64 * self.ratio;
        let taken = (self.owed as u64).min(part);
        self.owed -= taken as f64;
        part - taken
    }
}

/// Confines the nodes of `term` to a window that gives it its share of the reduction.
fn narrow(
    term: &BalanceTerm,
    loads: &NodeLoads,
    shares: &mut Shares,
    is_stuck: bool,
    limits: &mut Limits,
    state: &mut State,
) {
    let load = |node| loads.on(node)[term.metric];
    let (lowest, highest) = term.extremes(load);
    let value = term.value(lowest, highest);
    let goal = shares.reduce(value);
    let mean = term.nodes.iter().map(|&node| load(node)).sum::<u64>() / term.nodes.len() as u64;
    let top = |floor: u64| term.tolerated(floor).saturating_add(term.excess_at(goal));
    let floor = match state.rng.u8(..4) {
        _ if goal == value => lowest,
        // One end may be stuck, as under a replica that outweighs the mean.
        0 if top(lowest) > mean => lowest,
        1 if top(mean) >= highest => crate::auto::least(lowest, mean, |floor| top(floor) >= highest),
        _ => crate::auto::least(0, mean, |floor| floor.saturating_add(top(floor)) > 2 * mean),
    };
    // Load can change node type, so another level may be within reach where this one is not.
    let nudge = if is_stuck && state.rng.u8(..4) == 0 { (top(floor) - floor).min(mean).div_ceil(4) } else { 0 };
    limits.confine(state.frame, term, if state.rng.bool() { floor + nudge } else { floor.saturating_sub(nudge) }, goal);
}

/// 1, 1, 2, 1, 1, 2, 4, …: restart lengths that waste little whatever the right length is.
fn luby(index: u32) -> u64 {
    match (index + 1).next_power_of_two() {
        size if size == index + 1 => u64::from(size / 2),
        size => luby(index + 1 - size / 2),
    }
}
