//! Lowers a `cost` that puts a price on each node in use, by [tightening](super::tightening) the number of nodes.
//!
//! Only the last replica to leave a node gains its price, so single moves seldom empty one.

use quorate_models::Objective;

use super::improver::Improver;
use super::searcher::Searcher;
use super::tightening::Tightening;
use crate::Technique;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::RESELECTION;
use crate::parameters::tightening::{CONSOLIDATION_WORK, PRICED_NODES, WORK_PER_PAIR};
use crate::shared::Stage;

pub(super) struct Consolidation;

impl Improver for Consolidation {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Consolidation, RESELECTION)
    }

    fn head_start(&self, searcher: &Searcher, _: &Stage) -> Option<u64> {
        searcher.state.dense.problem.cost.as_ref().filter(|function| function.per_node > 0).map(|_| 0)
    }

    /// Tightens until emptying even one more node fails, or does not pay.
    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        let (shared, mut tightening) = (searcher.context.shared, Tightening::new(PRICED_NODES));
        let end = searcher.work() + CONSOLIDATION_WORK.min(WORK_PER_PAIR * (searcher.state.slots.len() as u64).pow(2));
        while !shared.is_over() && (!tightening.is_stuck() || searcher.work() <= end) {
            let used = searcher.catch_up().report.values[Objective::Nodes];
            searcher.state.work += searcher.state.slots.len() as u64;
            searcher.context.count(Objective::Nodes, &stage.ceilings);
            let bound = count_dear_nodes(searcher).max(shared.bound(Objective::Nodes, &stage.ceilings));
            if used <= bound {
                break;
            }
            tightening.step(searcher, &Stage { objective: Objective::Nodes, value: Some(used), bound, ..*stage });
        }
        Payoff::Ended
    }
}

/// How many nodes would cost at least their price to empty, by the moves of the replicas that are still at home.
fn count_dear_nodes(Searcher { state, .. }: &Searcher) -> u64 {
    let (problem, Some(function)) = (state.dense.problem, &state.dense.problem.cost) else { return 0 };
    let price = |&id: &u32| {
        let (slot, origin) = (&state.slots[id as usize], state.replica(id as usize).origin);
        if slot.node == slot.home { function.per_move(problem.partitions[slot.partition].price(origin)) } else { 0 }
    };
    state.residents.iter().filter(|own| own.iter().map(price).sum::<u64>() >= function.per_node).count() as u64
}
