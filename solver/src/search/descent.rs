//! Brings full nodes near their limits by descent on the [field](super::penalty), two nodes at a time.
//!
//! The cost counts for less each round, so cheap moves are used first. Tied replicas stay where they are.

use quorate_models::NodeId;

use super::cost_scale::CostScale;
use super::index_set::pick;
use super::moves::Move;
use super::penalty::{PenaltyFunction, Quad, ShiftedExcess, minus, plus, quadratic_penalty, squares, total};
use super::state::{State, WeightUpdate};
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::descent::{MIN_PAIRS_PER_NODE, OBJECTIVE_WEIGHT_DECAY};

/// With fewer replicas on a node, how they fit matters more than how much they weigh.
const FLUID: usize = 8;
/// Replicas of each node that one trade looks at, at first and at most. Guests come on top.
const BREADTHS: (usize, usize) = (16, 64);
const SURVEYED: usize = 128;
/// Nodes among which a partner is chosen.
const SUITORS: usize = 4;
/// For each node and round.
const MOST_TRADES: usize = 32;
/// Rounds in a row without progress.
const PATIENCE: u32 = 6;
/// With this overload on each node, in typical loads, patience is of no use.
const HOPELESS: f64 = 0.25;
/// The most room that is aimed for, in typical loads.
const MARGIN: f64 = 0.15;

/// At first, a cheap move is worth the potential of this many usual overloads. Each round multiplies that by `OBJECTIVE_WEIGHT_DECAY`.
const FIRST_THRIFT: f64 = 8.0;
/// Of each offset, the share that a round keeps; of each overload, the share that it adds.
const KEPT: f64 = 0.8;
const GAIN: f64 = 0.5;
/// The share of trades that are with the other end of an earlier move.
const LINKED: f64 = 0.25;

type Sample = smallvec::SmallVec<[u32; SURVEYED]>;

pub(crate) struct QuadraticDescent {
    pub(crate) penalty: PenaltyFunction,
    /// The potential that a tenth of cost is worth.
    pub(crate) objective_weight: f32,
    breadth: usize,
    offers: [Offers; 2],
}

/// Replicas that one node could give to another. The first entry stands for none.
#[derive(Default)]
struct Offers {
    slots: Vec<SlotId>,
    /// What giving each costs, as potential; infinite once it is gone or found not to be allowed.
    prices: Vec<f32>,
    sizes: Vec<Quad>,
}

impl State<'_> {
    /// Whether the nodes hold so many replicas that smoothing pays.
    pub(crate) fn has_many_replicas_per_node(&self) -> bool {
        let hosts = self.residents.iter().filter(|residents| !residents.is_empty()).count();
        self.residents.iter().map(Vec::len).sum::<usize>() >= FLUID * hosts.max(1)
    }

    /// Smooths until no node is overloaded, the overload stops falling, or the cost passes `most_cost`.
    /// `slowness` rounds do the work of one, which finds cheaper moves.
    pub(crate) fn descend(&mut self, prices: CostScale, most_cost: f64, slowness: u32) {
        let mut descent = QuadraticDescent::new(self, prices);
        let margins: Vec<f64> = descent.penalty.mean_room(self, 2.0 * MARGIN).iter().map(|room| room / 2.0).collect();
        let (mut least, mut stalls) = (descent.penalty.overload(self), 0);
        let share = 1.0 / f64::from(slowness);
        for round in 1.. {
            if self.overloaded.is_empty() || stalls == PATIENCE || self.cost > most_cost || self.shared.is_over() {
                break;
            }
            descent.round(self, MOST_TRADES);
            let decay = if stalls < 2 { OBJECTIVE_WEIGHT_DECAY } else { 0.3 };
            descent.scale_objective_weight(decay.powf(share));
            descent.penalty.update_multipliers(self, &margins, KEPT.powf(share), GAIN * share.sqrt());
            if round % slowness > 0 {
                continue;
            }
            let overload = descent.penalty.overload(self);
            stalls = if overload < 0.9 * least { 0 } else { stalls + 1 };
            least = if stalls == 0 { overload } else { least };
            let ignores_cost = f64::from(descent.objective_weight) * prices.cheap_move < HOPELESS;
            if stalls > 1 && ignores_cost && overload > HOPELESS * self.residents.len() as f64 {
                break;
            } else if stalls > 2 {
                descent.widen();
            }
        }
        descent.hand_over(self, prices);
    }
}

impl QuadraticDescent {
    pub(crate) fn new(state: &State, prices: CostScale) -> Self {
        let penalty = PenaltyFunction::new(state);
        let usual_overload = penalty.overload(state) / state.overloaded.members().len().max(1) as f64;
        let objective_weight = (FIRST_THRIFT * usual_overload.max(0.5) / prices.cheap_move) as f32;
        Self { penalty, objective_weight, breadth: BREADTHS.0, offers: Default::default() }
    }

    /// Sets the weights for a squeeze. One with lighter weights would send the replicas home again.
    fn hand_over(&self, state: &mut State, prices: CostScale) {
        let price = (0.5 / f64::from(self.objective_weight)).clamp(0.5 * prices.cheap_move, 1e18);
        (state.objective_weight, state.weight_update) = (1.0, WeightUpdate::Additive(0.1 * price));
        state.reset_weights(price);
    }

    /// Makes the cost count `factor` times as much.
    pub(crate) fn scale_objective_weight(&mut self, factor: f64) {
        self.objective_weight = (self.objective_weight * factor as f32).max(f32::MIN_POSITIVE);
    }

    fn widen(&mut self) {
        self.breadth = (self.breadth * 3 / 2).min(BREADTHS.1);
    }

    /// Lets each node with some potential trade: the more overloaded, the more often, up to `most_trades`.
    pub(crate) fn round(&mut self, state: &mut State, most_trades: usize) {
        let mut nodes: Vec<NodeId> = state.open.ones().map(NodeId::new).collect();
        state.rng.shuffle(&mut nodes);
        state.work += 4 * state.excess.len() as u64;
        for (turn, node) in nodes.into_iter().enumerate() {
            if turn % 32 == 31 && state.shared.is_over() {
                return;
            }
            if quadratic_penalty(&self.penalty.shifted_excess(state, node)) > 0.0 {
                let trades = MIN_PAIRS_PER_NODE + (2.0 * self.penalty.overload_of(state, node)) as usize;
                self.visit(state, node, trades.min(most_trades));
            }
        }
    }

    fn visit(&mut self, state: &mut State, node: NodeId, trades: usize) {
        state.begin();
        let leavers = self.survey(state, node);
        let mut misses = 0;
        for _ in 0..trades {
            let heights = self.penalty.shifted_excess(state, node);
            if misses == MIN_PAIRS_PER_NODE || quadratic_penalty(&heights) == 0.0 {
                return;
            }
            let partner = self.choose_partner(state, node, &heights);
            let has_gained = partner.is_some_and(|partner| self.trade(state, [node, partner], &leavers));
            misses = if has_gained { 0 } else { misses + 1 };
        }
    }

    /// Makes the changes of role that relieve `node`. Returns replicas to offer: half the best to lose, half any.
    fn survey(&self, state: &mut State, node: NodeId) -> Sample {
        let mut residents = sample(&state.residents[node], SURVEYED, &mut state.rng);
        let (mut heights, mut ranked) = (self.penalty.shifted_excess(state, node), Vec::with_capacity(residents.len()));
        for &id in &residents {
            if self.swap_role(state, id as SlotId, &heights) {
                heights = self.penalty.shifted_excess(state, node);
            }
            let slot = &state.slots[id as usize];
            let price = if slot.home == node { self.objective_weight * slot.move_cost as f32 } else { 0.0 };
            ranked.push((self.penalty.change(state, &heights, state.dense.no_load, slot.load()) + price, id));
        }
        state.work += 4 * residents.len() as u64;
        if ranked.len() > self.breadth {
            let (best, _, _) = ranked.select_nth_unstable_by(self.breadth / 2, |a, b| a.0.total_cmp(&b.0));
            residents.truncate(self.breadth / 2);
            residents.extend(best.iter().map(|&(_, id)| id));
        }
        residents
    }

    /// Among a few nodes that replicas of `node` are likely to be allowed on, the one that it differs from most.
    fn choose_partner(&self, state: &mut State, node: NodeId, heights: &[Quad]) -> Option<NodeId> {
        // A move is taken back, or replaced by a cheaper one, only between its two ends.
        if state.rng.f64() < LINKED
            && let Some(slot) = pick(&state.changes_at[node], &mut state.rng).map(|id| &state.slots[id])
            && let other = if slot.node == node { slot.home } else { slot.node }
            && other != node
            && state.open.contains(other.index())
        {
            return Some(other);
        }
        let dense = state.dense;
        let cell = &dense.cells[dense.cell_of[node] as usize];
        let stays_in_cell = cell.len() > 1 && state.rng.u8(..4) == 0;
        let mut best = None;
        for _ in 0..SUITORS {
            let other = match pick(&state.residents[node], &mut state.rng) {
                _ if stays_in_cell => cell[state.rng.usize(..cell.len())],
                Some(id) => dense.sample_node(state.slots[id].partition, &mut state.rng),
                None => NodeId::new(state.rng.usize(..state.residents.len())),
            };
            // Room counts only as far as a trade could use it.
            let drop = |(own, other): (&Quad, Quad)| -> f32 {
                (0..4).filter(|&lane| own[lane] > 0.0).map(|lane| own[lane] * (own[lane] - other[lane].max(-2.0))).sum()
            };
            let slope: f32 = heights.iter().zip(self.penalty.shifted_excess(state, other)).map(drop).sum();
            if other != node && state.open[other.index()] && best.is_none_or(|(steepest, _)| slope > steepest) {
                best = Some((slope, other));
            }
        }
        state.work += 4 * SUITORS as u64;
        best.map(|(_, other)| other)
    }

    /// Swaps the role of a replica, whose node is at `heights`, with the sibling that gains most, if any gains.
    fn swap_role(&self, state: &mut State, id: SlotId, heights: &[Quad]) -> bool {
        let slot = &state.slots[id];
        if slot.coupled || slot.loads.primary == slot.loads.secondary {
            return false;
        }
        let relief = self.penalty.change(state, heights, slot.loads.of(!slot.primary), slot.load());
        if relief >= 0.0 {
            return false;
        }
        let mut best = (-least_gain(quadratic_penalty(heights)), None);
        for other_id in state.slots_of(slot.partition) {
            let other = &state.slots[other_id];
            if other.node != NOWHERE && other.node != slot.node && other.primary != slot.primary {
                let (promoted, new, old) = if slot.primary { (other_id, other, slot) } else { (id, slot, other) };
                let there = self.penalty.shifted_excess(state, other.node);
                let change = relief
                    + self.penalty.change(state, &there, other.loads.of(slot.primary), other.load())
                    + self.objective_weight * (state.swap_cost(new) - state.swap_cost(old)) as f32;
                if change < best.0 && state.may_promote(promoted) {
                    best = (change, Some(promoted));
                }
            }
        }
        state.work += 12;
        best.1.map(|promoted| state.perform(Move::Promote(promoted))).is_some()
    }

    /// Shifts and exchanges replicas between two nodes, the best first, while that gains much. Returns whether it gained.
    fn trade(&mut self, state: &mut State, nodes: [NodeId; 2], leavers: &[u32]) -> bool {
        let mut partners = sample(&state.residents[nodes[1]], self.breadth, &mut state.rng);
        if partners.len() < state.residents[nodes[1]].len() {
            partners.extend(sample(&state.changes_at[nodes[1]], self.breadth, &mut state.rng));
        }
        self.collect_offers(state, 0, nodes, leavers);
        self.collect_offers(state, 1, nodes, &partners);
        let mut first_gain = None;
        loop {
            let heights = nodes.map(|node| self.penalty.shifted_excess(state, node));
            let least = first_gain.map_or(0.0, |gain| 0.5 * gain);
            let Some((gain, chosen)) = self.best_pair(state, nodes, heights, least) else {
                return first_gain.is_some();
            };
            first_gain.get_or_insert(gain);
            for (side, index) in chosen.into_iter().enumerate().filter(|&(_, index)| index > 0) {
                state.perform(Move::Shift(self.offers[side].slots[index], nodes[1 - side]));
                self.offers[side].prices[index] = f32::INFINITY;
            }
        }
    }

    fn collect_offers(&mut self, state: &mut State, side: usize, nodes: [NodeId; 2], candidates: &[u32]) {
        let (from, to, offers) = (nodes[side], nodes[1 - side], &mut self.offers[side]);
        offers.slots.clear();
        offers.prices.clear();
        offers.sizes.clear();
        offers.slots.push(0);
        offers.prices.push(0.0);
        offers.sizes.resize(state.dense.width, [0.0; 4]);
        for &id in candidates {
            let slot = &state.slots[id as usize];
            if slot.node == from && slot.movable && !slot.coupled {
                offers.slots.push(id as usize);
                offers
                    .prices
                    .push(self.objective_weight * (state.move_cost(slot, to) - state.move_cost(slot, from)) as f32);
                (0..state.dense.width)
                    .for_each(|chunk| offers.sizes.push(self.penalty.size(state, slot.load(), chunk)));
            }
        }
        state.work += 3 * offers.slots.len() as u64;
    }

    /// The allowed pair of offers that gains most, if that is more than `least`.
    fn best_pair(
        &mut self,
        state: &mut State,
        nodes: [NodeId; 2],
        [here, there]: [ShiftedExcess; 2],
        least: f32,
    ) -> Option<(f32, [usize; 2])> {
        let (before, width, [gives, takes]) =
            (quadratic_penalty(&here) + quadratic_penalty(&there), here.len(), &mut self.offers);
        let mut best = (before - least.max(least_gain(before)), None);
        let mut between: smallvec::SmallVec<[[Quad; 2]; 2]> = smallvec::smallvec![[[0.0; 4]; 2]; width];
        for (give, given) in gives.sizes.chunks_exact(width).enumerate() {
            let price = gives.prices[give];
            if price == f32::INFINITY {
                continue;
            }
            for (chunk, pair) in between.iter_mut().enumerate() {
                *pair = [minus(here[chunk], given[chunk]), plus(there[chunk], given[chunk])];
            }
            let between = between.as_slice();
            for (take, taken) in takes.sizes.chunks_exact(width).enumerate() {
                let add = |sum, (&[here, there], &size): (&[Quad; 2], &Quad)| {
                    plus(sum, plus(squares(plus(here, size)), squares(minus(there, size))))
                };
                let after = total(between.iter().zip(taken).fold([0.0; 4], add)) + price + takes.prices[take];
                if after >= best.0 {
                    continue;
                }
                let (first, second) = (gives.slots[give], takes.slots[take]);
                if give > 0 && !state.may_shift(first, nodes[1]) {
                    gives.prices[give] = f32::INFINITY;
                    break;
                } else if take > 0 && !state.may_shift(second, nodes[0]) {
                    takes.prices[take] = f32::INFINITY;
                } else if give == 0 || take == 0 || state.slots[first].partition != state.slots[second].partition {
                    best = (after, Some([give, take]));
                }
            }
            state.work += (width * takes.slots.len()) as u64 / 4;
        }
        best.1.map(|chosen| (before - best.0, chosen))
    }
}

/// Up to `most` neighbours from `list`.
fn sample(list: &[u32], most: usize, rng: &mut fastrand::Rng) -> Sample {
    let (before, after) = list.split_at(rng.usize(..=list.len()));
    let mut sample = Sample::from_slice(&after[..most.min(after.len())]);
    sample.extend_from_slice(&before[..(most - sample.len()).min(before.len())]);
    sample
}

/// A gain that is more than the rounding of `potential`.
fn least_gain(potential: f32) -> f32 {
    2e-6 * potential + 1e-9
}
