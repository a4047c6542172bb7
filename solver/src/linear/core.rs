//! An unsatisfiable core: the rules that varisat needs in order to refute a small problem.

use quorate_models::{Cost, Objective, Problem, Violation, open_ceilings};
use varisat::{Lit, ProofFormat, Solver};

use super::cnf::Cnf;
use super::count::Counts;
use super::encode::{Goal, encode};
use super::size::model_size;
use super::worker::{Link, ProofLimit, Worker};
use crate::formulation::model::{Model, Origin};
use crate::parameters::linear::MOST_VARIABLES_FOR_CORE;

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
    if model_size(problem) > MOST_VARIABLES_FOR_CORE {
        return None;
    }
    let problem = &*problem.lenient();
    let mut ceilings = open_ceilings(problem, budget);
    ceilings[Objective::Unplaced] = spare;
    let counts = Counts::new(problem, is_over).ok()?;
    let (model, _) = encode(problem, &counts, Goal { ceilings, minimise: None }, is_over).ok()?;
    Worker::start(move |link| refute(&model, link)).ok()?.wait(is_over).ok()?
}

fn refute(model: &Model, link: &Link<Option<Vec<Violation>>>) -> Option<Vec<Violation>> {
    let (cnf, selectors) = Cnf::with_selectors(model, &|| link.is_abandoned()).ok()?;
    let mut solver = Solver::new();
    solver.write_proof(ProofLimit { link, effort: usize::MAX }, ProofFormat::Varisat);
    link.load(&mut solver, &cnf.formula).ok()?;
    let mut core: Vec<Lit> = selectors.iter().map(|&(selector, _)| selector).collect();
    // Asking again under the last core, in another order, often gives a smaller one.
    loop {
        solver.assume(&core);
        let failed = (!solver.solve().ok()?).then(|| solver.failed_core().unwrap_or_default().to_vec())?;
        if failed.len() >= std::mem::replace(&mut core, failed.clone()).len() {
            break;
        }
    }
    let rows = selectors.iter().filter(|(selector, _)| core.contains(selector)).map(|&(_, row)| model.rows[row].origin);
    Some(rows.filter_map(|origin| if let Origin::Rule(rule) = origin { Some(rule) } else { None }).collect())
}
