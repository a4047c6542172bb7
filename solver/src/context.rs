//! What every technique reads: the problem in dense form, its presolve and a first placement.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use quorate_models::{Objective, Values};
use quorate_proof::Facts;

use crate::counting::Counter;
use crate::counting::cover::Cover;
use crate::counting::crowding::crowded_out;
use crate::dense::DenseProblem;
use crate::dense::limits::Limits;
use crate::dense::move_weights::MoveWeights;
use crate::dense::suggestion::{RoundedLayout, Suggestion};
use crate::dense::zones::Zones;
use crate::parameters::counting::QUICK;
use crate::parameters::portfolio::COUNTING_WORK;
use crate::search::cost_scale::CostScale;
use crate::search::presolve::Presolve;
use crate::search::state::State;
use crate::{Bound, Evidence, SharedState, Technique};

/// What every worker reads.
pub(crate) struct Context<'a> {
    pub(crate) shared: &'a SharedState<'a>,
    pub(crate) dense: &'a DenseProblem<'a>,
    pub(crate) presolve: Presolve,
    /// Each partition placed legally on its own, capacities aside.
    pub(crate) start: State<'a>,
    /// The replicas that the domain rules alone leave unplaced.
    pub(crate) least_unplaced: u64,
    pub(crate) cost_scale: CostScale,
    /// The search's cost where moves are counted. One costs what a cheap move does, so that the `cost_scale` still fits.
    pub(crate) count_weights: MoveWeights,
    pub(crate) zones: Zones,
    pub(crate) threads: usize,
    /// What the presolve has shown of each partition, for counting to build on.
    pub(crate) facts: Facts<'a>,
    /// The counter, and the stages that it has counted.
    counter: Mutex<(Counter, Vec<(Objective, Values)>)>,
    /// The latest patterns of branch and price that no search has rounded yet.
    suggestion: Mutex<Option<Suggestion>>,
    /// The latest layout from the prices on loads that no search has taken yet.
    rounded: Mutex<Option<RoundedLayout>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(shared: &'a SharedState<'a>, dense: &'a DenseProblem<'a>) -> Option<Self> {
        let problem = shared.problem;
        let mut ceilings = shared.open_ceilings();
        ceilings[Objective::Reserve] = 0;
        let mut start = State::new(shared, dense);
        let cost_scale = CostScale::new(problem);
        start.set_limits(&Limits::implied(dense, &ceilings));
        start.reset_weights(cost_scale.cheap_move);
        let presolve = shared.time(Technique::Presolve, || start.presolve())?;
        start.work = 0;
        let least_unplaced = problem
            .partitions
            .iter()
            .zip(&presolve.partition_bounds)
            .map(|(partition, partition_bounds)| u64::from(partition.wanted - partition_bounds.count))
            .sum();
        shared.post(Bound {
            objective: Objective::Unplaced,
            ceilings: shared.open_ceilings(),
            value: least_unplaced,
            source: Technique::Presolve,
            evidence: Evidence::WholeNumbers,
        });
        let threads =
            shared.options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let facts =
            Facts::assuming(problem, |id| (presolve.partition_bounds[id].count, presolve.partition_bounds[id].moves));
        Some(Self {
            shared,
            dense,
            presolve,
            start,
            least_unplaced,
            cost_scale,
            count_weights: MoveWeights::new(problem, &shared.order, Objective::Moves, cost_scale.cheap_move),
            zones: Zones::new(problem),
            threads,
            facts,
            counter: Mutex::new((Counter::new(QUICK), Vec::new())),
            suggestion: Mutex::default(),
            rounded: Mutex::default(),
        })
    }

    /// Posts the bounds that need no search, unless that is done for this stage. Returns the work that it took.
    pub(crate) fn count(&self, objective: Objective, ceilings: &Values) -> u64 {
        let (counter, counted) = &mut *lock(&self.counter);
        if counted.contains(&(objective, *ceilings)) {
            return 0;
        }
        counted.push((objective, *ceilings));
        let (shared, source, work) =
            (self.shared, Technique::Counting, COUNTING_WORK * (1 + self.start.slots.len() as u64));
        if shared.uses(source) {
            let (started, known) = (Instant::now(), shared.bound(objective, ceilings));
            if let Some((value, argument)) =
                counter.bound(&self.facts, (objective, ceilings), known, &|| shared.is_over())
            {
                shared.post(Bound { objective, ceilings: *ceilings, value, source, evidence: argument.into() });
            }
            shared.tally(source, work, started);
        }
        if let (Objective::Unplaced, Some(budget)) = (objective, shared.options.max_move_cost)
            && shared.uses(Technique::Crowding)
        {
            let value = shared.time(Technique::Crowding, || crowded_out(shared.problem, budget));
            self.post(Technique::Crowding, objective, ceilings, value);
        }
        work
    }

    /// What the nodes in use must cover in a layout within `ceilings`.
    pub(crate) fn cover(&self, ceilings: &Values) -> Cover {
        let scope = self.facts.within(*ceilings);
        let table = lock(&self.counter).0.table(&scope, false, &|| self.shared.is_over());
        Cover::new(&scope, &table)
    }

    pub(crate) fn suggest(&self, suggestion: Suggestion) {
        *lock(&self.suggestion) = Some(suggestion);
    }

    pub(crate) fn has_suggestion(&self) -> bool {
        lock(&self.suggestion).is_some()
    }

    pub(crate) fn take_suggestion(&self) -> Option<Suggestion> {
        lock(&self.suggestion).take()
    }

    pub(crate) fn suggest_layout(&self, rounded: RoundedLayout) {
        *lock(&self.rounded) = Some(rounded);
    }

    pub(crate) fn take_layout(&self) -> Option<RoundedLayout> {
        lock(&self.rounded).take()
    }

    /// How many replicas a layout within `ceilings` may leave out beyond what the domain rules force.
    pub(crate) fn slack(&self, ceilings: &Values) -> u64 {
        ceilings[Objective::Unplaced].saturating_sub(self.least_unplaced)
    }

    /// The ceilings on `unplaced` and `reserve`, where they come before `objective`, if they meet their bounds.
    pub(crate) fn hopeful_ceilings(&self, objective: Objective) -> Values {
        let mut ceilings = self.shared.open_ceilings();
        let is_early = |earlier: &&Objective| {
            **earlier != objective && matches!(earlier, Objective::Unplaced | Objective::Reserve)
        };
        for &earlier in self.shared.order.iter().take_while(is_early) {
            ceilings[earlier] = self.shared.bound(earlier, &ceilings);
        }
        ceilings
    }

    /// Posts a bound that `source` has worked out in whole numbers, and for which it keeps no argument.
    pub(crate) fn post(&self, source: Technique, objective: Objective, ceilings: &Values, value: u64) {
        self.shared.post(Bound { objective, ceilings: *ceilings, value, source, evidence: Evidence::WholeNumbers });
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
