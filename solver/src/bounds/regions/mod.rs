//! Bounds on every cost of room at once, where several metrics or kinds of node are short together.
//!
//! Replicas are taken as a fluid that fills regions of like nodes. A linear program suggests a price for each metric in
//! each region, by column generation. The verifier's own sums turn any prices into a bound, in whole numbers.

mod division;
mod pricer;
mod program;

use quorate_models::{Objective, PartitionId, Values};
use quorate_proof::Argument;

pub(crate) use pricer::RegionPricer;

use super::bounder::{Bounder, Turn};
use crate::context::Context;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::WITHOUT_REST;
use crate::parameters::regions::{HASTE_IF_SHORT, HEAD_START, REPEAT_FACTOR, WAIT_WITH_LAYOUT, WAIT_WITHOUT_LAYOUT};
use crate::shared::Stage;
use crate::{Bound, Technique};

/// Prices one stage after another, each to the end.
pub(super) struct Regions<'a> {
    context: &'a Context<'a>,
    /// It works on the last of `begun`.
    pricer: Option<RegionPricer<'a>>,
    begun: Vec<(Objective, Values)>,
    work: u64,
}

impl<'a> Regions<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, pricer: None, begun: Vec::new(), work: 0 }
    }

    /// The stage that is due soonest, with its head start.
    fn next_stage(&self, turn: &Turn) -> Option<(u64, Stage)> {
        let is_new = |stage: &&Stage| {
            RegionPricer::suits(stage.objective) && !self.begun.contains(&(stage.objective, stage.ceilings))
        };
        turn.stages.iter().filter(is_new).map(|stage| (self.wait(stage), *stage)).min_by_key(|&(wait, _)| wait)
    }

    fn wait(&self, stage: &Stage) -> u64 {
        let replicas = self.context.start.slots.len() as u64;
        let unavoidable = if stage.objective == Objective::Unplaced { self.context.least_unplaced } else { 0 };
        let wait = match stage.value {
            Some(_) if stage.bound > unavoidable => HEAD_START.saturating_sub(HASTE_IF_SHORT * replicas),
            Some(_) => HEAD_START + WAIT_WITH_LAYOUT * replicas,
            None => HEAD_START + WAIT_WITHOUT_LAYOUT * replicas,
        };
        // While an earlier objective keeps improving, the ceilings keep changing.
        let is_repeat = self.begun.iter().any(|&(objective, _)| objective == stage.objective);
        if is_repeat { wait.max(REPEAT_FACTOR * self.work) } else { wait }
    }

    fn begin(&mut self, Stage { objective, ceilings, .. }: Stage) {
        let (context, slack) = (self.context, self.context.slack(&ceilings));
        let counts = |id: PartitionId| {
            let most = context.presolve.partition_bounds[id].count;
            u64::from(most).saturating_sub(slack) as u32..=most
        };
        self.begun.push((objective, ceilings));
        self.pricer =
            RegionPricer::new(context.dense.problem, (objective, &ceilings), counts, &|| context.shared.is_over());
    }
}

impl Bounder for Regions<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Regions, WITHOUT_REST)
    }

    fn head_start(&mut self, turn: &Turn) -> Option<u64> {
        let is_open = self
            .begun
            .last()
            .is_some_and(|(objective, _)| turn.stages.iter().any(|stage| stage.objective == *objective));
        self.pricer.take_if(|pricer| pricer.is_finished() || !is_open);
        if self.pricer.is_some() { Some(0) } else { self.next_stage(turn).map(|(wait, _)| wait) }
    }

    fn step(&mut self, turn: &Turn) -> (Payoff, u64) {
        if let Some((_, stage)) = self.next_stage(turn).filter(|_| self.pricer.is_none()) {
            self.begin(stage);
        }
        let (Some(pricer), Some(&(objective, ceilings))) = (&mut self.pricer, self.begun.last()) else {
            return (Payoff::Ended, 0);
        };
        let (shared, before) = (self.context.shared, pricer.work);
        let known = shared.bound(objective, &ceilings);
        pricer.step(known);
        if pricer.bound > known {
            let evidence = Argument::Regions(pricer.prices.clone()).into();
            shared.post(Bound { objective, ceilings, value: pricer.bound, source: Technique::Regions, evidence });
        }
        self.work += pricer.work - before;
        (Payoff::Continues, pricer.work - before)
    }
}
