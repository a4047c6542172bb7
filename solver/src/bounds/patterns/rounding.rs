//! Rounds the master's solution into a layout, and adds rows for the partitions that then find no room.
//!
//! Rounding is thus both the tree's primal heuristic and its separation routine.

use super::generation::ColumnGeneration;
use crate::Technique;
use crate::context::Context;
use crate::dense::suggestion::Suggestion;
use crate::improvers::Searcher;
use crate::parameters::branch_and_price::{
    FIRST_ARRIVALS, LEAF_ROUNDS, MOST_UNPLACED_WITHOUT_ZONES, ROUTES_PER_BRANCH,
};
use quorate_models::{Objective, Values};

pub(super) struct Rounder<'a> {
    searcher: Searcher<'a>,
    ceilings: Values,
    /// How many more partitions may be routed before a branch next converges.
    routes_left: usize,
    rng: fastrand::Rng,
}

impl<'a> Rounder<'a> {
    pub(super) fn new(context: &'a Context<'a>, objective: Objective, ceilings: &Values) -> Self {
        let seed = context.shared.options.seed;
        let mut searcher = Searcher::new(context, !seed, false);
        searcher.measure_in(if objective == Objective::Moves { objective } else { Objective::MoveCost }, ceilings);
        Self {
            searcher,
            ceilings: *ceilings,
            routes_left: FIRST_ARRIVALS / context.dense.problem.nodes.len().max(1),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn work(&self) -> u64 {
        self.searcher.work()
    }

    pub(super) fn allow_more_routes(&mut self) {
        self.routes_left = self.routes_left.max(ROUTES_PER_BRANCH);
    }

    /// Rounds the master's solution and suggests it to the search. Returns whether that led to new rows.
    ///
    /// At a leaf the solution is whole already. Adding zones' rows discards every pattern, so it needs `may_restart`.
    pub(super) fn round(
        &mut self,
        generation: &mut ColumnGeneration,
        is_leaf: bool,
        may_restart: bool,
        source: Technique,
    ) -> bool {
        let ColumnGeneration { relaxation, master, rounds, .. } = generation;
        let context = relaxation.context;
        let suggestion = Suggestion::new(self.ceilings, master.round(&mut self.rng));
        let mut hard_to_place = self.searcher.round_suggestion(&suggestion);
        if is_leaf || hard_to_place.is_empty() {
            self.searcher.repair_rounding(&suggestion, 0, source);
        }
        hard_to_place.retain(|&partition| !relaxation.linking[partition].is_routed);
        let is_zone_short = hard_to_place.len() > self.routes_left.max(MOST_UNPLACED_WITHOUT_ZONES);
        if is_zone_short && may_restart && relaxation.add_zone_rows() {
            master.clear();
            master.refresh_coefficients(relaxation);
            self.routes_left = 0;
            return true;
        }
        // A whole solution that does not close its branch must break a rule that has no row yet.
        if is_leaf && *rounds > LEAF_ROUNDS {
            hard_to_place.extend(suggestion.partitions().chain(context.presolve.must_change.iter().copied()));
        }
        context.suggest(suggestion);
        let most = if is_leaf { usize::MAX } else { self.routes_left };
        let routed = hard_to_place.into_iter().filter(|&partition| relaxation.route(partition)).take(most).count();
        self.routes_left = self.routes_left.saturating_sub(routed);
        if routed > 0 {
            master.refresh_coefficients(relaxation);
        }
        routed > 0
    }
}
