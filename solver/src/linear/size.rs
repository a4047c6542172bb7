//! Estimates that refuse a model before it takes the memory. They take time linear in the replicas.

use quorate_models::{PartitionId, Problem};

use super::halt::Halt;
use crate::formulation::choices::variable_count;
use crate::objectives::rows_per_load;
use crate::{SharedState, rules};

/// About how many variables the linear model of `problem` has.
pub fn model_size(problem: &Problem) -> usize {
    variables(problem).map(|(_, count)| count).fold(0, usize::saturating_add)
}

/// Refuses the problem if its rows would have more than about `most` terms.
pub(super) fn check(shared: &SharedState, most: usize) -> Result<(), Halt> {
    match count_terms(shared) {
        terms if terms > most => {
            Err(Halt::TooLarge(format!("its model has about {terms} terms, and the limit is {most}")))
        }
        _ => Ok(()),
    }
}

/// About how many terms the rows of the problem have.
pub(super) fn count_terms(shared: &SharedState) -> usize {
    let problem = shared.problem;
    let levels: usize = problem.trees.iter().flat_map(|tree| tree.domains.last()).map(|leaf| leaf.depth as usize).sum();
    let rows_of_a_load = 1 + shared.order.iter().copied().map(rows_per_load).sum::<usize>();
    let terms = variables(problem).map(|(id, count)| {
        let own = &problem.partitions[id];
        let loads = own.running.iter().map(|running| running.loads).chain([own.fresh]);
        let amounts = loads.flat_map(|loads| [loads.primary, loads.secondary]).map(|load| problem.load(load));
        let metrics = amounts.map(|amounts| amounts.iter().filter(|&&amount| amount > 0).count()).max().unwrap_or(0);
        let coupling_rows: usize = rules::rules_of(problem, id).map(|rule| rule.terms_per_variable(metrics)).sum();
        // A variable is also in the three rows of its class, its role and its node.
        count.saturating_mul(3 + levels + metrics * rows_of_a_load + coupling_rows)
    });
    terms.fold(problem.nodes.len() * problem.metrics.len(), usize::saturating_add)
}

fn variables(problem: &Problem) -> impl Iterator<Item = (PartitionId, usize)> {
    let pool_sizes: Vec<usize> = problem.pools.iter().map(|pool| pool.arrive.count_ones(..)).collect();
    problem.partition_ids().map(move |id| (id, variable_count(problem, id, pool_sizes[problem.service_of(id).pool])))
}
