//! Bounds `cost` by prices on the replicas, at which each node solves a knapsack of its own.
//!
//! That sees what a linear program misses where a node holds a few large replicas. Floating point only finds the prices
//! and the trees: the verifier's own sums turn them into the bound.

mod knapsack;
mod master;
mod simplex;
mod tree;

use quorate_models::{Objective, Values};
use quorate_proof::Argument;

use master::Master;

use super::bounder::{Bounder, Turn};
use crate::context::Context;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::{TURN_WORK, WITHOUT_REST};
use crate::parameters::replica_prices as tuning;
use crate::shared::Stage;
use crate::{Bound, Technique};

pub(super) struct ReplicaPricing<'a> {
    context: &'a Context<'a>,
    /// The ceilings that were last priced, and their master until it has done its rounds.
    task: Option<(Values, Option<Master>)>,
}

impl<'a> ReplicaPricing<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, task: None }
    }

    /// The open stage of `cost`, if it has a layout and the problem is small enough.
    fn stage(&self, turn: &Turn) -> Option<Stage> {
        let problem = self.context.dense.problem;
        let rows = 1 + problem.cost.as_ref()?.hinges.len() + self.context.dense.dimensions.len();
        (self.context.start.slots.len() * problem.nodes.len() * rows <= tuning::MOST_CELLS).then_some(())?;
        turn.stages.iter().copied().find(|stage| stage.objective == Objective::Cost && stage.value.is_some())
    }
}

impl Bounder for ReplicaPricing<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::ReplicaPrices, WITHOUT_REST)
    }

    /// A bound holds under lower ceilings too, so it is proved again only once the earlier objectives are settled.
    fn head_start(&mut self, turn: &Turn) -> Option<u64> {
        let stage = self.stage(turn)?;
        self.task.take_if(|(ceilings, _)| *ceilings != stage.ceilings && turn.first.objective == Objective::Cost);
        self.task.as_ref().is_none_or(|(_, master)| master.is_some()).then_some(0)
    }

    fn step(&mut self, turn: &Turn) -> (Payoff, u64) {
        let (context, shared, objective) = (self.context, self.context.shared, Objective::Cost);
        let Some((stage, best)) = self.stage(turn).zip(shared.best()) else { return (Payoff::Ended, TURN_WORK) };
        let begin = || (stage.ceilings, Master::new(&context.facts.within(stage.ceilings), &best.layout));
        let (ceilings, task) = self.task.get_or_insert_with(begin);
        let Some(master) = task else { return (Payoff::Ended, TURN_WORK) };
        let (before, is_over) = (master.work(), || shared.is_over());
        let due = tuning::APPRAISALS.iter().position(|&(round, _)| round == master.rounds + 1);
        let branches = due.map(|at| tuning::APPRAISALS[at].1.min(tuning::MOST_BRANCHES / shared.problem.nodes.len()));
        if let Some(prices) = master.step(branches, &is_over)
            && let Some(value) = prices.bound(&context.facts.within(*ceilings), &is_over)
        {
            let (source, evidence) = (Technique::ReplicaPrices, Argument::Replicas(prices).into());
            shared.post(Bound { objective, ceilings: *ceilings, value, source, evidence });
        }
        let work = TURN_WORK + master.work() - before;
        let is_spent = master.value() <= shared.bound(objective, ceilings) as f64 * (1.0 + tuning::LEAST_PROMISE);
        if due.is_some_and(|at| {
            at + 1 == tuning::APPRAISALS.len() || (is_spent && master.rounds >= tuning::FEWEST_ROUNDS)
        }) {
            *task = None;
        }
        (Payoff::Continues, work)
    }
}
