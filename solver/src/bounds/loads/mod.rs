//! Bounds `imbalance` within a budget, and the cost of moves within a ceiling on `imbalance`, by prices on each node's loads.
//!
//! The best prices are those of the linear program in which each partition mixes its legal placements. The verifier's
//! own sums turn any prices into a bound, in whole numbers. Rounding the mixes suggests a layout to the search.

mod pricer;
mod program;

use quorate_models::{Objective, PartitionId};
use quorate_proof::Argument;

use pricer::{Appraisal, LoadPricer};

use super::bounder::{Bounder, Turn};
use crate::context::Context;
use crate::dense::suggestion::RoundedLayout;
use crate::pace::{Pace, Payoff};
use crate::parameters::load_prices as tuning;
use crate::parameters::portfolio::WITHOUT_REST;
use crate::shared::Stage;
use crate::{Bound, SharedState, Technique};

/// Prices one stage after another, each until its bound stands still.
pub(super) struct LoadPrices<'a> {
    context: &'a Context<'a>,
    pricer: Option<LoadPricer<'a>>,
    /// The stages that have been begun.
    begun: Vec<Stage>,
    task: Option<Task>,
}

/// The work on one stage.
#[derive(Clone, Copy)]
struct Task {
    stage: Stage,
    /// Whether its layouts could beat the incumbent. Those for the incumbent's own `imbalance` are only cheaper.
    suggests: bool,
    /// The appraisals in a row that have not raised its bound by much.
    stalls: u32,
}

impl<'a> LoadPrices<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, pricer: None, begun: Vec::new(), task: None }
    }

    /// The stage that is due soonest, with its head start.
    fn next_stage(&self, turn: &Turn) -> Option<(u64, Stage)> {
        let wait = |stage: &Stage| match self.begun.iter().rfind(|old| old.objective == stage.objective) {
            None => Some(0),
            Some(last) if last.ceilings == stage.ceilings => None,
            // While an earlier objective keeps improving, the ceilings keep changing.
            Some(_) => self.pricer.as_ref().map(|pricer| tuning::REPEAT_FACTOR * pricer.work()),
        };
        let suitable = turn.stages.iter().filter(|stage| suits(stage));
        suitable.filter_map(|stage| Some((wait(stage)?, *stage))).min_by_key(|&(wait, _)| wait)
    }

    fn begin(&mut self, stage: Stage) -> Option<Task> {
        let (context, slack) = (self.context, self.context.slack(&stage.ceilings));
        let (problem, best) = (context.dense.problem, context.shared.best()?);
        let typical = &context.dense.footprints.as_ref()?.typical;
        let counts = |id: PartitionId| {
            let most = context.presolve.partition_bounds[id].count;
            u64::from(most).saturating_sub(slack) as u32..=most
        };
        let seed = context.shared.options.seed;
        let pricer = self.pricer.get_or_insert_with(|| LoadPricer::new(problem, typical, &best.layout, seed));
        pricer.aim(stage.objective, &stage.ceilings, problem.partition_ids().map(counts).collect());
        if self.begun.is_empty()
            && let Some(appraisal) = pricer.appraise_oversize(&|| context.shared.is_over())
        {
            post_bounds(context.shared, pricer, &appraisal, &stage);
        }
        self.begun.push(stage);
        let suggests = stage.ceilings.ceiling(Objective::Imbalance).is_none_or(|ceiling| ceiling == 0);
        Some(Task { stage, suggests, stalls: 0 })
    }

    /// One round, and now and then the bounds and the layout that it leads to. Returns what is left to do.
    fn work_on(&mut self, mut task: Task) -> Option<Task> {
        let (context, shared, pricer) = (self.context, self.context.shared, self.pricer.as_mut()?);
        let Stage { objective, ceilings, .. } = task.stage;
        pricer.step(&|| shared.is_over());
        if objective == Objective::Imbalance && pricer.rounds >= tuning::FULL_ROUNDS && pricer.value() < 1.0 {
            // The mixes reach every band, so what is left to bound is the cost of that.
            let moves = shared.order.iter().copied().skip_while(|&each| each != objective).nth(1);
            let objective = moves.filter(|moves| moves.move_rates().is_some()).unwrap_or(Objective::MoveCost);
            return self.begin(Stage { objective, ceilings: ceilings.with(Objective::Imbalance, 0), ..task.stage });
        }
        let (known, is_appraised) =
            (shared.bound(objective, &ceilings), pricer.rounds % tuning::ROUNDS_PER_APPRAISAL == 0);
        if is_appraised {
            let appraisal = pricer.appraise(&|| shared.is_over())?;
            post_bounds(shared, pricer, &appraisal, &task.stage);
            let has_gained = shared.bound(objective, &ceilings) as f64 > known as f64 * (1.0 + tuning::LEAST_PROGRESS);
            task.stalls = if has_gained { 0 } else { task.stalls + 1 };
        }
        let is_settled = pricer.reweigh() < tuning::SETTLED_PUSH
            && known as f64 + 1.0 >= pricer.value() * (1.0 - tuning::RELATIVE_GAP);
        let is_finished = is_appraised && task.stalls >= if is_settled { 1 } else { tuning::MOST_STALLS };
        // Each layout takes the search a while, so they come ever more rarely.
        if task.suggests
            && (is_finished || (pricer.rounds >= tuning::ROUNDS_TO_LAYOUT && pricer.rounds.is_power_of_two()))
        {
            context.suggest_layout(RoundedLayout { layout: pricer.round_to_layout(), price: pricer.price_of_moves() });
        }
        (!is_finished).then_some(task)
    }
}

/// Posts what the present prices show for `stage`, and for each other open stage that allows no other counts of replicas.
fn post_bounds(shared: &SharedState, pricer: &LoadPricer, appraisal: &Appraisal, stage: &Stage) {
    let open = shared.open_stages();
    let is_covered =
        |other: &&Stage| suits(other) && other.ceilings[Objective::Unplaced] <= stage.ceilings[Objective::Unplaced];
    for &Stage { objective, ceilings, .. } in open.iter().filter(is_covered).chain([stage]) {
        if let Some((value, prices)) = pricer.bound(appraisal, objective, &ceilings, shared.bound(objective, &ceilings))
        {
            let (source, evidence) = (Technique::LoadPrices, Argument::Loads(prices).into());
            shared.post(Bound { objective, ceilings, value, source, evidence });
        }
    }
}

fn suits(stage: &Stage) -> bool {
    let is_priced = stage.objective == Objective::Imbalance || stage.objective.move_rates().is_some();
    stage.heeds_bands() && is_priced && stage.value.is_some()
}

impl Bounder for LoadPrices<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::LoadPrices, WITHOUT_REST)
    }

    fn head_start(&mut self, turn: &Turn) -> Option<u64> {
        self.task.take_if(|task| {
            let unplaced = task.stage.ceilings[Objective::Unplaced];
            !turn.stages.iter().any(|open| suits(open) && open.ceilings[Objective::Unplaced] == unplaced)
        });
        if self.task.is_some() { Some(0) } else { self.next_stage(turn).map(|(wait, _)| wait) }
    }

    fn step(&mut self, turn: &Turn) -> (Payoff, u64) {
        let before = self.pricer.as_ref().map_or(0, LoadPricer::work);
        let task = self.task.or_else(|| self.begin(self.next_stage(turn)?.1));
        self.task = task.and_then(|task| self.work_on(task));
        (Payoff::Continues, self.pricer.as_ref().map_or(0, LoadPricer::work) - before)
    }
}
