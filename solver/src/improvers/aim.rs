//! Turns a better value of an objective into limits, open nodes or more replicas.

use quorate_models::{BalanceTerm, NodeLoads, Objective};

use super::Searcher;
use crate::bounds::demand::Demands;
use crate::dense::limits::Limits;
use crate::search::state::State;
use crate::shared::{Incumbent, Stage};

impl Searcher<'_> {
    /// Changes the state so that, once feasible, it has `step` less of the stage's objective than `best`.
    pub(crate) fn aim(&mut self, stage: &Stage, step: u64, best: &Incumbent) -> bool {
        let (context, state, loads) = (self.context, &mut self.state, &best.report.loads);
        let dense = state.dense;
        let value = best.report.values[stage.objective];
        let target = value - step;
        let mut limits = Limits::preserving(dense, &stage.ceilings, loads);
        match stage.objective {
            Objective::Unplaced => return state.admit(step, &context.presolve.partition_bounds),
            Objective::Nodes => {
                let slack = stage.ceilings[Objective::Unplaced] - context.least_unplaced;
                let campaign = &mut self.campaigns[Objective::Nodes as usize];
                let demands = campaign.demands.get_or_insert_with(|| Demands::new(context, slack));
                return state.close_nodes(demands, &stage.ceilings, target as usize, campaign.failures);
            }
            Objective::Peak => limits.cap_each(dense, |_, _, capacity| capacity.load_at(target)),
            Objective::Reserve => {
                let mut shares = Shares::new(value, target, &mut state.rng);
                limits.cap_each(dense, |node, metric, capacity| {
                    capacity
                        .normal
                        .saturating_add(capacity.load_at(shares.reduce(capacity.reserve(loads.on(node)[metric]))))
                });
            }
            Objective::Imbalance => {
                let is_stuck = self.campaigns[Objective::Imbalance as usize].failures > 0;
                let mut shares = Shares::new(value, target, &mut state.rng);
                for term in &dense.problem.balance {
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
        1 if top(mean) >= highest => crate::numbers::least(lowest, mean, |floor| top(floor) >= highest),
        _ => crate::numbers::least(0, mean, |floor| floor.saturating_add(top(floor)) > 2 * mean),
    };
    // Load can change node type, so another level may be within reach where this one is not.
    let nudge = if is_stuck && state.rng.u8(..4) == 0 { (top(floor) - floor).min(mean).div_ceil(4) } else { 0 };
    limits.confine(state.dense, term, if state.rng.bool() { floor + nudge } else { floor.saturating_sub(nudge) }, goal);
}
