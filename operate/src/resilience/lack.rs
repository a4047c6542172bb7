//! Proofs by counting that not every replica can be placed.

use quorate_models::Problem;

use super::Lack;
use quorate_explain::{Demand, Shortfall, count_shortfalls};

/// A reason why every legal layout leaves more than `tolerated` replicas unplaced, if counting shows one.
pub(crate) fn prove_lack(problem: &Problem, tolerated: u64) -> Option<Lack> {
    too_few_nodes(problem, tolerated).or_else(|| (tolerated == 0).then(|| too_little_capacity(problem))?)
}

fn too_few_nodes(problem: &Problem, tolerated: u64) -> Option<Lack> {
    let usable: Vec<u64> = problem.pools.iter().map(|pool| pool.stay.count_ones(..) as u64).collect();
    let mut short = 0;
    problem.partition_ids().find_map(|id| {
        let service = problem.service_of(id);
        if !service.multiple_per_node || usable[service.pool] == 0 {
            short += u64::from(problem.partitions[id].wanted).saturating_sub(usable[service.pool]);
        }
        (short > tolerated).then_some(Lack::Nodes(id))
    })
}

fn too_little_capacity(problem: &Problem) -> Option<Lack> {
    count_shortfalls(problem, Demand::FULL, None).into_iter().find_map(|(shortfall, _)| match shortfall {
        Shortfall::Load { metric, needed, available, nodes, domain } => {
            Some(Lack::Capacity { metric, needed, available, nodes: nodes.count_ones(..), domain })
        }
        _ => None,
    })
}
