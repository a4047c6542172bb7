//! Brings full nodes near their limits by descent on the [quadratic penalty](super::penalty), two nodes at a time.
//!
//! The move cost counts for less each round, so cheap moves are used first. The penalty knows nothing of couplings,
//! so a coupled replica moves only if it [can do so alone](crate::dense::slots::Slot::moves_alone).

use quorate_models::NodeId;

use super::cost_scale::CostScale;
use super::exchange::PairSearch;
use super::index_set::{Sample, pick, sample};
use super::moves::Move;
use super::penalty::{PenaltyFunction, Quad, least_gain, quadratic_penalty};
use super::state::{State, WeightUpdate};
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::{breakout, descent as tuning, work};

/// How a descent goes.
#[derive(Clone, Copy)]
pub(crate) struct Descent {
    /// So many rounds share the progress of one, which finds cheaper moves. 0 stands for no descent.
    pub(crate) slowness: u32,
    /// Whether there is so little room that the replicas which have moved already cannot do all the fitting.
    pub(crate) is_exact_fit: bool,
}

impl Descent {
    pub(crate) fn with_slowness(slowness: u32) -> Self {
        Self { slowness, is_exact_fit: false }
    }
}

pub(crate) struct QuadraticDescent {
    pub(crate) penalty: PenaltyFunction,
    /// The quadratic penalty that a tenth of move cost is worth.
    pub(crate) objective_weight: f32,
    /// How many replicas of each node one pairing looks at.
    breadth: usize,
    pair_search: PairSearch,
}

impl State<'_> {
    /// Whether the nodes hold so many replicas that quadratic-penalty descent pays.
    pub(crate) fn has_many_replicas_per_node(&self) -> bool {
        let hosts = self.residents.iter().filter(|residents| !residents.is_empty()).count();
        self.residents.iter().map(Vec::len).sum::<usize>() >= tuning::MANY_REPLICAS_PER_NODE * hosts.max(1)
    }

    /// Where so many replicas have moved already that exchanging those fits nearly any node, moves never become cheap.
    fn least_objective_weight(&self) -> f32 {
        let placed = self.slots.iter().filter(|slot| slot.node != NOWHERE);
        let at_home = placed.clone().filter(|slot| slot.node == slot.home);
        let (staying, cost) = at_home.fold((0, 0.0), |(count, cost), slot| (count + 1, cost + slot.move_cost));
        let exchanges = (placed.count() - staying).pow(2) / self.open.count_ones(..).max(1);
        let has_floor = self.objective_weight > 0.0 && cost >= 1.0 && exchanges >= tuning::MANY_FREE_EXCHANGES;
        if has_floor { (tuning::LEAST_MEAN_MOVE * staying as f64 / cost) as f32 } else { 0.0 }
    }

    /// Descends until no node is overloaded, the overload stops falling, or the cost passes `most_cost`. Then sets the
    /// weights for breakout search to finish.
    pub(crate) fn descend(&mut self, scale: CostScale, most_cost: f64, Descent { slowness, is_exact_fit }: Descent) {
        let mut descent = QuadraticDescent::new(self, scale);
        let (mut least, mut stalls) = (descent.penalty.overload(self), 0);
        let (share, least_weight) =
            (1.0 / f64::from(slowness), if is_exact_fit { 0.0 } else { self.least_objective_weight() });
        for round in 1.. {
            let is_done = self.overloaded.is_empty() || stalls == tuning::ROUNDS_TO_END;
            if is_done || self.cost > most_cost || self.shared.is_over() {
                break;
            }
            descent.round(self, tuning::MAX_PAIRS_PER_NODE);
            let has_stalled = stalls >= tuning::ROUNDS_TO_STALL;
            let decay = if has_stalled { tuning::STALLED_WEIGHT_DECAY } else { tuning::OBJECTIVE_WEIGHT_DECAY };
            descent.scale_objective_weight(decay.powf(share));
            descent.objective_weight = descent.objective_weight.max(least_weight);
            let (kept, step) = (tuning::MULTIPLIER_KEPT.powf(share), tuning::MULTIPLIER_STEP * share.sqrt());
            descent.penalty.update_multipliers(self, &[0.0], kept, step);
            if round % slowness > 0 {
                continue;
            }
            let overload = descent.penalty.overload(self);
            (least, stalls) = if overload < tuning::PROGRESS * least { (overload, 0) } else { (least, stalls + 1) };
            let is_hopeless = f64::from(descent.objective_weight) * scale.cheap_move < tuning::HOPELESS_OVERLOAD
                && overload > tuning::HOPELESS_OVERLOAD * self.residents.len() as f64;
            if stalls >= tuning::ROUNDS_TO_STALL && is_hopeless {
                break;
            } else if stalls > tuning::ROUNDS_TO_STALL {
                descent.widen();
            }
        }
        descent.hand_over(self, scale);
    }
}

impl QuadraticDescent {
    pub(crate) fn new(state: &State, scale: CostScale) -> Self {
        let penalty = PenaltyFunction::new(state);
        let mean_overload = penalty.overload(state) / state.overloaded.members().len().max(1) as f64;
        let weight = tuning::FIRST_OBJECTIVE_WEIGHT * mean_overload.max(tuning::LEAST_MEAN_OVERLOAD) / scale.cheap_move;
        Self { penalty, objective_weight: weight as f32, breadth: tuning::FIRST_BREADTH, pair_search: <_>::default() }
    }

    /// Sets the weights for breakout search. With lower ones, it would send the replicas home again.
    fn hand_over(&self, state: &mut State, scale: CostScale) {
        let weight = (tuning::HANDOVER_SLOPE / f64::from(self.objective_weight))
            .clamp(breakout::FIRST_WEIGHT * scale.cheap_move, tuning::MOST_HANDOVER_WEIGHT);
        state.objective_weight = 1.0;
        state.weight_update = WeightUpdate::Additive(tuning::HANDOVER_INCREMENT * weight);
        state.reset_weights(weight);
    }

    /// Makes the move cost count `factor` times as much.
    pub(crate) fn scale_objective_weight(&mut self, factor: f64) {
        self.objective_weight = (self.objective_weight * factor as f32).max(f32::MIN_POSITIVE);
    }

    fn widen(&mut self) {
        self.breadth = (self.breadth * tuning::BREADTH_GROWTH.0 / tuning::BREADTH_GROWTH.1).min(tuning::MOST_BREADTH);
    }

    /// Pairs each node that has a penalty with other nodes: the more overloaded it is, the more, up to `most_pairs`.
    pub(crate) fn round(&mut self, state: &mut State, most_pairs: usize) {
        let mut nodes: Vec<NodeId> = state.open.ones().map(NodeId::new).collect();
        state.rng.shuffle(&mut nodes);
        state.work += work::QUADRATIC_PENALTY * state.excess.len() as u64;
        for (turn, node) in (1..).zip(nodes) {
            if turn % tuning::NODES_PER_CLOCK == 0 && state.shared.is_over() {
                return;
            }
            if quadratic_penalty(&self.penalty.shifted_excess(state, node)) > 0.0 {
                let more = (tuning::PAIRS_PER_OVERLOAD * self.penalty.overload_of(state, node)) as usize;
                self.relieve(state, node, (tuning::MIN_PAIRS_PER_NODE + more).min(most_pairs));
            }
        }
    }

    /// Pairs `node` with up to `pairs` others, while it has a penalty and that helps.
    fn relieve(&mut self, state: &mut State, node: NodeId, pairs: usize) {
        state.begin();
        let candidates = self.swap_roles_and_rank(state, node);
        let mut misses = 0;
        for _ in 0..pairs {
            let excess = self.penalty.shifted_excess(state, node);
            if misses == tuning::MIN_PAIRS_PER_NODE || quadratic_penalty(&excess) == 0.0 {
                return;
            }
            let partner = self.choose_partner(state, node, &excess);
            let has_gained = partner.is_some_and(|partner| self.improve_pair(state, [node, partner], &candidates));
            misses = if has_gained { 0 } else { misses + 1 };
        }
    }

    /// Makes the promotions that relieve `node`. Returns replicas that it could give away: half the best, half random.
    fn swap_roles_and_rank(&self, state: &mut State, node: NodeId) -> Sample {
        let mut residents = sample(&state.residents[node], tuning::RANKED_REPLICAS, &mut state.rng);
        let (mut excess, mut ranked) = (self.penalty.shifted_excess(state, node), Vec::with_capacity(residents.len()));
        for &id in &residents {
            if self.swap_role(state, id as SlotId, &excess) {
                excess = self.penalty.shifted_excess(state, node);
            }
            let slot = &state.slots[id as usize];
            let cost = if slot.home == node { self.objective_weight * slot.move_cost as f32 } else { 0.0 };
            ranked.push((self.penalty.change(state, &excess, state.dense.no_load, slot.load()) + cost, id));
        }
        state.work += work::QUADRATIC_PENALTY * residents.len() as u64;
        if ranked.len() > self.breadth {
            let (best, _, _) = ranked.select_nth_unstable_by(self.breadth / 2, |a, b| a.0.total_cmp(&b.0));
            residents.truncate(self.breadth / 2);
            residents.extend(best.iter().map(|&(_, id)| id));
        }
        residents
    }

    /// Swaps the role of a replica, whose node has this shifted `excess`, with the sibling that gains most.
    /// Returns whether any gained.
    fn swap_role(&self, state: &mut State, id: SlotId, excess: &[Quad]) -> bool {
        let slot = &state.slots[id];
        if slot.coupled || slot.loads.primary == slot.loads.secondary {
            return false;
        }
        let relief = self.penalty.change(state, excess, slot.loads.of(!slot.primary), slot.load());
        if relief >= 0.0 {
            return false;
        }
        let mut best = (-least_gain(quadratic_penalty(excess)), None);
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
        state.work += work::ROLE_SEARCH;
        best.1.map(|promoted| state.perform(Move::Promote(promoted))).is_some()
    }

    /// Among a few nodes that replicas of `node` are likely to be allowed on, the one with the steepest descent.
    fn choose_partner(&self, state: &mut State, node: NodeId, excess: &[Quad]) -> Option<NodeId> {
        // A move can be taken back, or replaced by a cheaper one, only between its two ends.
        if state.rng.f64() < tuning::LINKED_PARTNER_SHARE
            && let Some(other) = pick(&state.changes_at[node], &mut state.rng).map(|id| state.slots[id].far_end(node))
            && other != node
            && state.open.contains(other.index())
        {
            return Some(other);
        }
        let dense = state.dense;
        let cell = &dense.cells[dense.cell_of[node] as usize];
        let stays_in_cell = cell.len() > 1 && state.rng.u8(..tuning::OWN_CELL_ODDS) == 0;
        let mut best = None;
        for _ in 0..tuning::PARTNER_DRAWS {
            let other = match pick(&state.residents[node], &mut state.rng) {
                _ if stays_in_cell => cell[state.rng.usize(..cell.len())],
                Some(id) => dense.sample_node(state.slots[id].partition, &mut state.rng),
                None => NodeId::new(state.rng.usize(..state.residents.len())),
            };
            let slope: f32 = excess.iter().zip(self.penalty.shifted_excess(state, other)).map(slope).sum();
            if other != node && state.open[other.index()] && best.is_none_or(|(steepest, _)| slope > steepest) {
                best = Some((slope, other));
            }
        }
        state.work += work::QUADRATIC_PENALTY * tuning::PARTNER_DRAWS as u64;
        best.map(|(_, other)| other)
    }

    /// Sets `candidates` of the first node against a sample of the second's replicas. Returns whether that gained.
    fn improve_pair(&mut self, state: &mut State, nodes: [NodeId; 2], candidates: &[u32]) -> bool {
        let mut partners = sample(&state.residents[nodes[1]], self.breadth, &mut state.rng);
        if partners.len() < state.residents[nodes[1]].len() {
            // Replicas that have moved already can move again for free, so they are always worth a look.
            partners.extend(sample(&state.changes_at[nodes[1]], self.breadth, &mut state.rng));
        }
        self.pair_search.improve(state, (&self.penalty, self.objective_weight), nodes, [candidates, &partners])
    }
}

/// How fast the penalty falls as load in proportion to a node's `own` shifted excess goes to a node with the `other`.
fn slope((own, other): (&Quad, Quad)) -> f32 {
    let over = (0..4).filter(|&lane| own[lane] > 0.0);
    over.map(|lane| own[lane] * (own[lane] - other[lane].max(-tuning::USABLE_ROOM))).sum()
}
