//! The cheapest fleet that holds every replica, and has room to rebuild after each of some losses.
//!
//! Nodes that are alike become [offers](catalogue). Counting gives the [needs] of every fleet, and an integer program
//! on the counts, the [master] problem, gives a bound and fleets to try. A [trial] takes a fleet only with a checked
//! layout before and after each loss.

mod catalogue;
mod causes;
mod cornered;
mod effort;
mod failures;
mod fleet;
mod master;
mod needs;
pub(crate) mod output;
mod packing;
mod rebuild;
mod regions;
mod remarks;
pub(crate) mod remedy;
mod request;
mod reservations;
mod resized;
mod search;
mod shape;
mod sites;
#[cfg(test)]
mod tests;
mod trial;
mod widths;

use quorate_formats::Diagnostic;
use quorate_formats::text::counted;
use quorate_models::{Layout, Name, Objective, Price, Problem, Status, check};
use quorate_solver::SolveError;
use quorate_solver::engine::Deadline;

use crate::resilience::quorum;
use catalogue::Catalogue;
use master::Master;
pub use request::{Growth, SizeOptions, Survive};
pub use resized::{Binding, Resized};
use search::Search;

/// The share of the time limit for the search. The rest is for its causes, and for checking its answer.
const SEARCH_SHARE: f64 = 0.93;
/// The share of the search that is for the price. The rest is for the moves.
const PRICE_SHARE: f64 = 0.65;

/// The result of [`size`].
#[derive(Clone, Debug)]
pub struct Sizing {
    /// Whether there is a fleet, and whether its price is proved to be the least.
    pub status: Status,
    /// No fleet that works costs less; `None` if none works. It rests on HiGHS's floating point.
    pub bound: Option<Price>,
    /// The cheapest fleet that was found.
    pub fleet: Option<Resized>,
    /// The nodes of each type, today and in that fleet.
    pub types: Vec<TypeCount>,
    /// The losses that it is sized for.
    pub survive: Vec<Survive>,
    /// The growth that it is sized for.
    pub growth: Vec<Growth>,
    /// Whether survivors may move after a loss.
    pub allows_shuffle: bool,
    /// Why no fleet works, or what was in the way where none was found.
    pub causes: Vec<String>,
    /// What else a reader should know.
    pub notes: Vec<String>,
}

/// The nodes of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeCount {
    /// The type; none for the nodes that name none.
    pub name: Option<Name>,
    /// The price of one node.
    pub price: Price,
    /// How many there are today, in any state.
    pub today: u64,
    /// How many the fleet has, if there is one.
    pub after: Option<u64>,
}

/// Why there is no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SizeError {
    /// The options do not suit the problem.
    #[error("{0}")]
    Invalid(Diagnostic),
    /// The solver failed.
    #[error(transparent)]
    Solver(#[from] SolveError),
}

impl Sizing {
    /// What today's nodes cost.
    pub fn price_today(&self) -> Price {
        Price(self.types.iter().map(|own| own.price.0 * own.today).sum())
    }
}

/// Finds the cheapest set of nodes, kept and new, that holds every replica and has room after each loss of `options`.
pub fn size(problem: &Problem, options: &SizeOptions) -> Result<Sizing, SizeError> {
    let mut options = options.clone();
    options.solver.fit_to(problem);
    options.survive.sort_unstable();
    options.survive.dedup();
    let deadline = Deadline::of(&options.solver);
    let restated = request::restate(problem, &options.growth).map_err(SizeError::Invalid)?;
    let catalogue = Catalogue::new(restated, problem, options.highest_first).map_err(SizeError::Invalid)?;
    let failures = failures::list_failures(&catalogue, &options.survive).map_err(SizeError::Invalid)?;
    let count =
        |own: &catalogue::Type| TypeCount { name: own.name.clone(), price: own.price, today: own.today, after: None };
    let mut sizing = Sizing {
        status: Status::Infeasible,
        bound: None,
        fleet: None,
        types: catalogue.types.iter().map(count).collect(),
        survive: options.survive.clone(),
        growth: options.growth.clone(),
        allows_shuffle: options.allow_shuffle,
        causes: causes::plain_causes(&catalogue, &failures),
        notes: remarks::on_request(problem, &catalogue),
    };
    if sizing.causes.is_empty() {
        let widths = if options.allow_fewer_domains { Vec::new() } else { widths::list_widths(&catalogue) };
        let regions = regions::list_regions(&catalogue, &failures, !options.allow_fewer_domains);
        let master = Master::new(&catalogue, &failures, &regions, &widths);
        let (mut search, searching) = (Search::new(master, &options), deadline.share(SEARCH_SHARE));
        search.lower_price(None, &searching.share(PRICE_SHARE));
        if search.best.is_none() {
            search.lower_price(None, &searching);
        }
        search.spare_moves(&searching);
        conclude(problem, search, &options, &deadline, &mut sizing)?;
    }
    deadline.check()?;
    Ok(sizing)
}

fn conclude(
    problem: &Problem,
    mut search: Search,
    options: &SizeOptions,
    deadline: &Deadline,
    sizing: &mut Sizing,
) -> Result<(), SizeError> {
    let catalogue = search.master.catalogue;
    let (Some(price), Some(passed)) = (search.price(), search.best.take()) else {
        let last = search.last.as_ref();
        let family =
            last.and_then(|(_, failed)| causes::refute_family(catalogue, &failed.culprits, &options.solver, deadline));
        let cause =
            family.or_else(|| search.bound.is_none().then(|| causes::explain_counts(&mut search.master, deadline)));
        if cause.is_none() {
            (sizing.status, sizing.bound) = (Status::Unknown, search.bound);
        }
        let unplaced = last.filter(|(_, failed)| failed.loss.is_none() && search.bound.is_some());
        let details = unplaced.map(|(fleet, _)| causes::explain_fleet(catalogue, fleet, &options.solver, deadline));
        sizing.causes.extend(cause.into_iter().chain(details.into_iter().flatten()));
        return Ok(());
    };
    if search.bound.is_none_or(|bound| bound > price) {
        return Err(SolveError::Internal(format!("a fleet that works costs {price}, which is below the bound")).into());
    }
    (sizing.status, sizing.bound) =
        (if search.bound == Some(price) { Status::Optimal } else { Status::Feasible }, search.bound);
    sizing
        .types
        .iter_mut()
        .zip(catalogue.count_types(&passed.fleet.counts))
        .for_each(|(own, count)| own.after = Some(count));
    sizing.notes.extend((sizing.status == Status::Feasible).then(|| remarks::on_gap(options)));
    sizing.notes.extend(remarks::on_fleet(problem, &search.master, &passed, options));
    let binding = remarks::find_binding(&search.master, &passed.fleet);
    let (remove, add) = (passed.fleet.removed, passed.fleet.added);
    let resized = Resized { price, remove, add, layout: passed.layout, values: passed.values, binding };
    sizing.notes.extend(confirm(resized.describe(problem).map_err(SizeError::Invalid)?)?);
    sizing.fleet = Some(resized);
    Ok(())
}

/// Checks the resized cluster as its file will state it, and remarks on the quorums that room alone does not save.
fn confirm(description: quorate_models::Description) -> Result<Option<String>, SolveError> {
    let fault = |what: String| SolveError::Internal(format!("the resized cluster is not legal: {what}"));
    let cluster = Problem::new(description).map_err(|finding| fault(finding.to_string()))?;
    let layout = Layout::today(&cluster);
    let report = check(&cluster, &layout);
    if !report.violations.is_empty() || report.values[Objective::Unplaced] > 0 {
        return Err(fault(
            report.violations.first().map_or("a replica is unplaced".into(), |one| one.describe(&cluster)),
        ));
    }
    let (scenarios, _) = quorum::survey(&cluster, &layout);
    let grave =
        scenarios.iter().filter(|own| own.loss.is_single() && !own.is_whole_cluster && own.harm.costs_quorum()).count();
    Ok((grave > 0).then(|| {
        format!(
            "Room does not save a quorum: {} would cost one. `quorate resilience` on the resized cluster names them.",
            counted(grave, "single failure")
        )
    }))
}
