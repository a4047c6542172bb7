//! The remedy that adds nodes, as a sizing: every node stays, each costs the same, and there is no loss to survive.

use std::time::Duration;

use quorate_explain::describe_additions;
use quorate_formats::Plan;
use quorate_formats::cause::{Remedy, RemedyKind};
use quorate_models::{Objective, Price, Problem};
use quorate_solver::engine::Deadline;
use quorate_solver::{Options, SolveError};

use super::catalogue::Catalogue;
use super::master::Master;
use super::search::Search;
use super::{SizeOptions, regions, request};
use crate::resilience::room::patience;

/// The sizing gets this many times what an easy solve of the problem takes.
const PATIENCE: u32 = 10;

/// Gives each `add-nodes` remedy of `plan` the nodes of a sizing, if those are fewer, or as few and place more.
///
/// A cause finds its remedy by adding nodes of one type for its own partitions, which a mix of types or domains may beat.
pub fn add_fewest_nodes(
    problem: &Problem,
    mut plan: Plan,
    options: &Options,
    time_limit: Duration,
) -> Result<Plan, SolveError> {
    // A remedy is beaten by any number of nodes below this.
    let to_beat = |remedy: &Remedy| {
        let count = remedy.add_nodes.len() + usize::from(!remedy.places_all);
        (remedy.change == RemedyKind::AddNodes && count > 1).then_some(count as u64)
    };
    let known = plan.causes.iter().flat_map(|cause| &cause.remedies).filter_map(to_beat).max();
    // A sizing heeds no budget of moves.
    let has_budget = options.max_move_cost.is_some() || problem.ceilings.ceiling(Objective::Moves).is_some();
    let Some(known) = known.filter(|_| !has_budget) else { return Ok(plan) };
    let Ok(mut catalogue) = request::restate(problem, &[]).and_then(|today| Catalogue::new(today, problem, false))
    else {
        return Ok(plan);
    };
    catalogue.ceiling.spares_reserve = false;
    catalogue.offers.iter_mut().for_each(|offer| offer.least = offer.nodes.len() as u64);
    catalogue.types.iter_mut().for_each(|own| (own.price, own.least, own.most) = (Price(1), 0, None));
    let today = Vec::from_iter(catalogue.offers.iter().map(|offer| offer.least));

    let solver = Options {
        time_limit: time_limit.min(PATIENCE * patience(problem)),
        is_untimed: true,
        gap: None,
        ..options.clone()
    };
    let (deadline, regions) = (Deadline::of(&solver), regions::list_regions(&catalogue, &[], false));
    let sizing = SizeOptions { survive: Vec::new(), solver, ..SizeOptions::default() };
    let mut search = Search::new(Master::new(&catalogue, &[], &regions, &[]), &sizing);
    search.lower_price(Some(Price(catalogue.price(&today).0 + known)), &deadline);
    deadline.check()?;
    let Some(fleet) = search.best.map(|passed| passed.fleet).filter(|fleet| !fleet.added.is_empty()) else {
        return Ok(plan);
    };
    let mut by_type = fleet.added.clone();
    by_type.sort_by(|a, b| a.node_type.cmp(&b.node_type));
    let remedies = plan.causes.iter_mut().flat_map(|cause| &mut cause.remedies);
    for remedy in remedies.filter(|remedy| to_beat(remedy) > Some(fleet.added.len() as u64)) {
        (remedy.message, remedy.amount) = (describe_additions(&by_type), Some(fleet.added.len().into()));
        (remedy.flags, remedy.add_nodes, remedy.places_all) = (Vec::new(), fleet.added.clone(), true);
    }
    Ok(plan)
}
