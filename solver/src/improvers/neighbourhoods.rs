//! Large neighbourhood search: HiGHS re-optimises a few nodes of the incumbent exactly.
//!
//! It finds chains of moves that local search misses. The neighbourhood grows while HiGHS exhausts it, and shrinks
//! when it does not, so that about half of them are solved.

use super::improver::Improver;
use super::searcher::Searcher;
use crate::Technique;
use crate::linear::{Neighbourhood, NeighbourhoodSize, Reoptimisation, reoptimise};
use crate::pace::{Pace, Payoff};
use crate::parameters::neighbourhoods::{
    EFFORT, FIRST_PARTITIONS, GROWTH, HEAD_START, HEAD_START_EFFORTS, NODES, PARTITIONS,
};
use crate::parameters::portfolio::NEIGHBOURHOODS;
use crate::shared::Stage;

pub(super) struct Neighbourhoods {
    /// How many partitions the next neighbourhood frees.
    partitions: f64,
}

impl Default for Neighbourhoods {
    fn default() -> Self {
        Self { partitions: FIRST_PARTITIONS }
    }
}

impl Improver for Neighbourhoods {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Neighbourhoods, NEIGHBOURHOODS)
    }

    fn head_start(&self, searcher: &Searcher, _: &Stage) -> Option<u64> {
        Some(HEAD_START + HEAD_START_EFFORTS * searcher.base_effort())
    }

    fn step(&mut self, searcher: &mut Searcher, stage: &Stage) -> Payoff {
        searcher.publish();
        let (shared, state, objective) = (searcher.context.shared, &mut searcher.state, stage.objective);
        let Some(best) = shared.best_within(&stage.ceilings) else { return Payoff::Continues };
        let size = NeighbourhoodSize { nodes: state.rng.usize(NODES), partitions: self.partitions as usize };
        let chosen =
            Neighbourhood::choose(shared.problem, (&best.layout, &best.report.loads), objective, size, &mut state.rng);
        let task = Reoptimisation { objective, ceilings: stage.ceilings, effort: EFFORT };
        let result =
            reoptimise(shared.problem, (&best.layout, &best.report.values), &chosen, &task, &|| shared.is_over());
        state.work += result.work;
        let factor = if result.is_exhausted { GROWTH } else { GROWTH.recip() };
        self.partitions = (self.partitions * factor).clamp(*PARTITIONS.start(), *PARTITIONS.end());
        result.layout.into_iter().for_each(|layout| _ = shared.offer(layout, Technique::Neighbourhoods));
        Payoff::Ended
    }
}
