//! When to put [prices on regions](crate::auto::regions), and for which stage.

use quorate_models::{Objective, PartitionId, Values};

use crate::auto::{Appraiser, Context};
use crate::board::Stage;

/// The search may meet the bound from counting, so on a small problem it first gets this much work.
const HEAD_START: u64 = 2_000_000;

#[derive(Default)]
pub(super) struct Appraisals<'a> {
    /// It works on the last of `begun`.
    appraiser: Option<Appraiser<'a>>,
    begun: Vec<(Objective, Values)>,
    pub(super) work: u64,
}

impl<'a> Appraisals<'a> {
    /// Takes a step if one is due after `other_work`.
    pub(super) fn step(&mut self, context: &'a Context<'a>, stages: &[Stage], other_work: u64) -> bool {
        if self.appraiser.is_none() {
            self.begin(context, stages, other_work);
        }
        let (Some(appraiser), Some((objective, ceilings))) = (&mut self.appraiser, self.begun.last()) else {
            return false;
        };
        let before = appraiser.work;
        appraiser.step(context.board.bound(*objective, ceilings));
        context.post(*objective, ceilings, appraiser.bound);
        self.work += appraiser.work - before;
        let is_open = stages.iter().any(|stage| stage.objective == *objective);
        self.appraiser.take_if(|appraiser| appraiser.is_finished() || !is_open);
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
            Appraiser::suits(stage.objective)
                && has_waited
                && earlier.all(|(_, ceilings)| may_repeat && *ceilings != stage.ceilings)
        };
        let Some(stage) = stages.iter().find(is_due) else { return };
        self.begun.push((stage.objective, stage.ceilings));
        let (board, slack) = (context.board, context.slack(&stage.ceilings));
        let counts = |id: PartitionId| {
            let most = context.survey.alone[id].count;
            u64::from(most).saturating_sub(slack) as u32..=most
        };
        self.appraiser = Appraiser::new(board.problem, (stage.objective, &stage.ceilings), counts, &|| board.is_over());
    }
}
