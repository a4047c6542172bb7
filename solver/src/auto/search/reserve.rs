//! Lowers `reserve` by descent, when some load must stay above the normal limits.
//!
//! The objective is nearly linear in each overload, so it serves as the energy itself, with the total
//! limits as a barrier. Its weight against the cost starts low and grows, so cheap moves are used first.

use quorate_models::{NodeId, Objective};

use super::Searcher;
use super::index_set::pick;
use super::moves::Move;
use super::relief::{Best, Reach};
use super::state::{NOWHERE, State};
use crate::auto::limits::Limits;
use crate::board::Stage;

const SHIFTS: Reach = Reach { residents: 64, leavers: 4, destinations: 16, partners: 0 };
const EXCHANGES: Reach = Reach { residents: 6, leavers: 6, destinations: 6, partners: 24 };
/// The highest temperature, as a share of what a typical replica weighs.
const HEAT: f64 = 0.03;

impl Searcher<'_> {
    pub(super) fn descend_reserve(&mut self, stage: &Stage) {
        let (best, started) = (self.catch_up(), self.state.work);
        (self.held, self.annealing) = (None, None);
        let (context, effort, state) = (
            self.context,
            self.base_effort() / 2 * u64::from(1 + self.campaigns[Objective::Reserve as usize].descents / 8),
            &mut self.state,
        );
        state.freeze(&stage.ceilings, &best.report.loads);
        let barrier = Limits::frozen(state.frame, &stage.ceilings, &best.report.loads);
        let mut goals = barrier.clone();
        goals.cap_each(state.frame, |_, _, capacity| capacity.normal);
        state.set_limits(&goals);
        (state.barrier, state.thrift, state.step) = (Some(barrier), 1.0, 0.0);
        let campaign = &mut self.campaigns[Objective::Reserve as usize];
        let price = context.prices.cheap_move * 0.2 * 3f64.powi(campaign.descents.min(12) as i32);
        state.weigh_by_capacity(price);
        // Only once cheap descents are spent is it worth wandering.
        let typical_share = 1000.0 * state.residents.len() as f64 / state.slots.len() as f64;
        let heat = if campaign.descents > 6 { price * typical_share * HEAT * state.rng.f64() } else { 0.0 };
        while state.work < started + effort && !context.board.is_over() {
            let Some(node) = pick(state.overloaded.members(), &mut state.rng) else { break };
            state.begin();
            let reach = if state.rng.u8(..4) == 0 { EXCHANGES } else { SHIFTS };
            let cooled = 1.0 - (state.work - started) as f64 / effort as f64;
            let threshold = -heat * cooled * cooled * state.rng.f64().ln() - 1e-9;
            let mut best = state.best_relief(NodeId::new(node), reach, threshold, None);
            if best.step.is_none() {
                best = Best { step: None, change: -1e-9 };
                state.weigh_guests(NodeId::new(node), 8, &mut best);
            }
            best.step.into_iter().for_each(|step| _ = state.perform(step));
            state.work += 10;
        }
        (state.barrier, state.step) = (None, super::state::OVERLOAD_STEP);
        campaign.descents += 1;
        campaign.descending += state.work - started;
        self.submit();
    }
}

impl State<'_> {
    /// Makes a thousandth of any capacity weigh `price`.
    fn weigh_by_capacity(&mut self, price: f64) {
        for node in self.frame.problem.node_ids() {
            let lanes = self.lanes(node);
            for (weight, dimension) in self.weights[lanes].as_flattened_mut().iter_mut().zip(&self.frame.dimensions) {
                let capacity = self.frame.problem.nodes[node].capacities[dimension.metric];
                *weight = 1000.0 * price / capacity.map_or(1, |capacity| capacity.declared.max(1)) as f64;
            }
            self.refresh(node);
        }
    }

    /// Whether an allowed move keeps every tie and stays within the barrier.
    pub(super) fn keeps_barrier(&mut self, step: Move) -> bool {
        let mark = self.mark();
        self.perform(step);
        let is_within = |node: NodeId| {
            let limits = self.barrier.iter().flat_map(|barrier| barrier.of(node).as_flattened());
            node == NOWHERE || limits.enumerate().all(|(lane, &limit)| self.load_on(node, lane) <= limit)
        };
        let keeps = self.ties.broken.is_empty() && self.nodes_since(mark).all(is_within);
        self.undo(mark);
        keeps
    }
}
