//! Estimates that refuse a model before it takes the memory.

use quorate_models::Problem;

use super::Halt;
use super::encode::variable_count;

/// The most terms with which HiGHS stays within about 1 GiB.
const MOST_FOR_HIGHS: usize = 2_500_000;
/// The most terms whose clauses varisat may hold within about 1 GiB.
const MOST_FOR_VARISAT: usize = 500_000;
/// The most terms that can be written out within about 1 GiB.
const MOST_FOR_EXPORT: usize = 5_000_000;

/// About how many variables the linear model of `problem` has. It takes time linear in the replicas.
pub(crate) fn model_size(problem: &Problem) -> usize {
    variable_count(problem)
}

pub(super) fn check_for_highs(problem: &Problem) -> Result<(), Halt> {
    check(problem, MOST_FOR_HIGHS)
}

pub(super) fn check_for_varisat(problem: &Problem) -> Result<(), Halt> {
    check(problem, MOST_FOR_VARISAT)
}

pub(super) fn check_for_export(problem: &Problem) -> Result<(), Halt> {
    check(problem, MOST_FOR_EXPORT)
}

fn check(problem: &Problem, most: usize) -> Result<(), Halt> {
    let levels: usize =
        problem.trees.iter().filter_map(|tree| tree.domains.last()).map(|leaf| leaf.depth as usize).sum();
    // A variable is in a row for each level and metric, and in those of its class, role and node.
    let rows = levels + problem.metrics.len() + 3;
    let terms = model_size(problem).saturating_mul(rows);
    if terms > most {
        return Err(Halt::TooLarge(format!("its model has about {terms} terms, and the limit is {most}")));
    }
    Ok(())
}
