//! What every technique reads: the problem in dense form, its presolve and a first placement.

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use quorate_models::{Objective, Values};

use crate::bounds::counting::Counter;
use crate::dense::DenseProblem;
use crate::dense::limits::Limits;
use crate::dense::zones::Zones;
use crate::improvers::Suggestion;
use crate::search::cost_scale::CostScale;
use crate::search::presolve::Presolve;
use crate::search::state::State;
use crate::{Bound, Evidence, SharedState, Technique};
use num_integer::gcd;

/// What every worker reads.
pub(crate) struct Context<'a> {
    pub(crate) shared: &'a SharedState<'a>,
    pub(crate) dense: &'a DenseProblem<'a>,
    pub(crate) presolve: Presolve,
    /// Each partition placed legally on its own, capacities aside.
    pub(crate) start: State<'a>,
    /// The replicas that the domain rules alone leave unplaced.
    pub(crate) least_unplaced: u64,
    pub(crate) prices: CostScale,
    /// Every move cost is a multiple of this.
    pub(crate) cost_gcd: u64,
    pub(crate) zones: Zones,
    pub(crate) threads: usize,
    pub(crate) counter: Mutex<Counter>,
    /// The prover's latest word to the search.
    pub(crate) suggestion: Mutex<Option<Suggestion>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(shared: &'a SharedState<'a>, dense: &'a DenseProblem<'a>) -> Option<Self> {
        let problem = shared.problem;
        let mut ceilings = shared.open_ceilings();
        ceilings[Objective::Reserve] = 0;
        let mut start = State::new(shared, dense);
        let prices = CostScale::new(problem);
        start.set_limits(&Limits::implied(dense, &ceilings));
        start.reset_weights(prices.cheap_move);
        let presolve = start.presolve()?;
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
        let swaps = problem.partitions.iter().any(|partition| partition.primary.is_some());
        let costs = problem.partitions.iter().map(|partition| partition.move_cost.0);
        let cost_gcd =
            costs.chain([problem.cluster_move_cost.0, u64::from(swaps) * problem.swap_cost.0]).fold(0, gcd).max(1);
        let threads =
            shared.options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        Some(Self {
            shared,
            dense,
            presolve,
            start,
            least_unplaced,
            prices,
            cost_gcd,
            zones: Zones::new(problem),
            threads,
            counter: Mutex::default(),
            suggestion: Mutex::default(),
        })
    }

    /// Posts the bound that counting gives, unless that is done. Returns whether it was not.
    pub(crate) fn count(&self, objective: Objective, ceilings: &Values) -> bool {
        self.counter.lock().unwrap_or_else(PoisonError::into_inner).count(self, objective, ceilings)
    }

    pub(crate) fn suggest(&self, suggestion: Suggestion) {
        *self.suggestion.lock().unwrap_or_else(PoisonError::into_inner) = Some(suggestion);
    }

    pub(crate) fn take_suggestion(&self) -> Option<Suggestion> {
        self.suggestion.lock().unwrap_or_else(PoisonError::into_inner).take()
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

    /// Whether node patterns and their rows say all that a layout within `ceilings` must keep.
    pub(crate) fn is_decomposable(&self, ceilings: &Values) -> bool {
        let problem = self.dense.problem;
        self.slack(ceilings) == 0
            && matches!(ceilings[Objective::Reserve], 0 | u64::MAX)
            && matches!(ceilings[Objective::VeryHighMoves], 0 | u64::MAX)
            && [Objective::Nodes, Objective::Imbalance].iter().all(|&objective| ceilings[objective] == u64::MAX)
            && crate::rules::is_uncoupled(problem)
            && problem.services.iter().all(|service| !service.multiple_per_node)
    }

    /// The values of `objective` are multiples of this.
    pub(crate) fn gcd(&self, objective: Objective) -> f64 {
        if objective == Objective::MoveCost { self.cost_gcd as f64 } else { 1.0 }
    }

    /// Posts a bound that `source` has worked out in whole numbers, and for which it keeps no argument.
    pub(crate) fn post(&self, source: Technique, objective: Objective, ceilings: &Values, value: u64) {
        self.shared.post(Bound { objective, ceilings: *ceilings, value, source, evidence: Evidence::WholeNumbers });
    }
}
