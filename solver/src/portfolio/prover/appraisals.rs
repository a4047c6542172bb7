//! When to put [prices on regions](crate::bounds::regions), and for which stage.

use quorate_models::{Objective, PartitionId, Values};

use crate::bounds::regions::RegionPricer;
use crate::context::Context;
use crate::shared::Stage;

/// The search may meet the bound from counting, so on a small problem it first gets this much work.
const HEAD_START: u64 = 2_000_000;

#[derive(Default)]
pub(crate) struct Appraisals<'a> {
    /// It works on the last of `begun`.
    pricer: Option<RegionPricer<'a>>,
    begun: Vec<(Objective, Values)>,
    pub(crate) work: u64,
}

impl<'a> Appraisals<'a> {
    /// Takes a step if one is due after `other_work`.
    pub(crate) fn step(&mut self, context: &'a Context<'a>, stages: &[Stage], other_work: u64) -> bool {
        if self.pricer.is_none() {
            self.begin(context, stages, other_work);
        }
        let (Some(pricer), Some((objective, ceilings))) = (&mut self.pricer, self.begun.last()) else {
            return false;
        };
        let before = pricer.work;
        pricer.step(context.shared.bound(*objective, ceilings));
        context.post(crate::Technique::Regions, *objective, ceilings, pricer.bound);
        self.work += pricer.work - before;
        let is_open = stages.iter().any(|stage| stage.objective == *objective);
        self.pricer.take_if(|pricer| pricer.is_finished() || !is_open);
        true
    }

    fn begin(&mut self, context: &'a Context<'a>, stages: &[Stage], other_work: u64) {
        // While an earlier objective keeps improving, the ceilings keep changing.
        let may_repeat = self.work < other_work / 8;
        let is_due = |stage: &&Stage| {
            let mut earlier = self.begun.iter().filter(|(objective, _)| *objective == stage.objective);
            // Most problems have room for all, and the search soon shows that.
            let is_short =
                stage.bound > if stage.objective == Objective::Unplaced { context.least_unplaced } else { 0 };
            let replicas = context.start.slots.len() as u64;
            let has_waited = match stage.value {
                Some(_) if is_short => other_work + 200 * replicas > HEAD_START,
                Some(_) => other_work > HEAD_START + 100 * replicas,
                None => other_work > HEAD_START + 1_000 * replicas,
            };
            RegionPricer::suits(stage.objective)
                && has_waited
                && earlier.all(|(_, ceilings)| may_repeat && *ceilings != stage.ceilings)
        };
        let Some(stage) = stages.iter().find(is_due) else { return };
        self.begun.push((stage.objective, stage.ceilings));
        let (shared, slack) = (context.shared, context.slack(&stage.ceilings));
        let counts = |id: PartitionId| {
            let most = context.presolve.partition_bounds[id].count;
            u64::from(most).saturating_sub(slack) as u32..=most
        };
        self.pricer =
            RegionPricer::new(shared.problem, (stage.objective, &stage.ceilings), counts, &|| shared.is_over());
    }
}
