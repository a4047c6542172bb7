//! The rules that varisat needs in order to refute a small problem.

use quorate_models::open_ceilings;
use quorate_models::{Cost, Objective, Problem, Violation};
use varisat::{Lit, ProofFormat, Solver};

use super::cnf::Cnf;
use super::count::Counts;
use super::encode::{Goal, encode};
use super::size::model_size;
use super::worker::{Brake, Link, Worker};
use crate::formulation::model::{Model, Origin};

/// On a larger model a refutation takes too long to be of use.
const MOST_VARIABLES: usize = 1_000;

/// The rule rows of a refutation, if every layout within `budget` leaves more than `spare` replicas unplaced.
///
/// Rules that have no rows, such as `eligibility`, are taken as given, and so are the counts that each
/// partition's domains allow. `None` means only that no refutation was found before the work was over.
pub fn find_core(
    problem: &Problem,
    spare: u64,
    budget: Option<Cost>,
    is_over: &dyn Fn() -> bool,
) -> Option<Vec<Violation>> {
    if model_size(problem) > MOST_VARIABLES {
        return None;
    }
    let mut ceilings = open_ceilings(budget);
    ceilings[Objective::Unplaced] = spare;
    let counts = Counts::new(problem, is_over).ok()?;
    let (model, _) = encode(problem, &counts, Goal { ceilings, minimise: None }, is_over).ok()?;
    Worker::start(move |link| refute(&model, link)).ok()?.wait(is_over).ok()?
}

fn refute(model: &Model, link: &Link<Option<Vec<Violation>>>) -> Option<Vec<Violation>> {
    let (cnf, switches) = Cnf::with_switches(model, &|| link.is_abandoned()).ok()?;
    let mut solver = Solver::new();
    solver.write_proof(Brake { link, effort: usize::MAX }, ProofFormat::Varisat);
    link.load(&mut solver, &cnf.formula).ok()?;
    let mut core: Vec<Lit> = switches.iter().map(|&(switch, _)| switch).collect();
    // Asking again under the last core, in another order, often gives a smaller one.
    loop {
        solver.assume(&core);
        let failed = (!solver.solve().ok()?).then(|| solver.failed_core().unwrap_or_default().to_vec())?;
        if failed.len() >= std::mem::replace(&mut core, failed.clone()).len() {
            break;
        }
    }
    let rows = switches.iter().filter(|(switch, _)| core.contains(switch)).map(|&(_, row)| model.rows[row].origin);
    Some(rows.filter_map(|origin| if let Origin::Rule(rule) = origin { Some(rule) } else { None }).collect())
}
