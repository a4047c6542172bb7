//! The random moves with which [`cost` is annealed](super::cost_annealing), each with an estimate of what it changes.
//!
//! Large replicas decide the cost and are the hardest to move, so they are drawn more often, and traded for their like.

use fastrand::Rng;
use quorate_models::{CostFunction, DistanceTable, NodeId};
use smallvec::{SmallVec, smallvec};

use super::hinges::{Amounts, Hinges};
use super::moves::Move;
use super::state::State;
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::parameters::cost_annealing as tuning;

/// Moves that are made together, in order.
pub(super) type Steps = SmallVec<[Move; 3]>;

/// What the proposals know of the placed replicas that may change.
pub(super) struct Urn {
    /// Each is here in proportion to a power of its size.
    entries: Vec<u32>,
    by_size: Vec<u32>,
    /// By slot.
    facts: Vec<Facts>,
    pub(super) mean_size: f64,
}

#[derive(Clone, Copy)]
struct Facts {
    /// Its place in the order of size.
    rank: u32,
    /// What a move costs it apart from the distance.
    price: f32,
    /// Its transient load, in typical loads.
    transient: f32,
}

impl Urn {
    pub(super) fn new(state: &State, function: &CostFunction) -> Self {
        let problem = state.dense.problem;
        let price = |id: SlotId| {
            function.per_move(problem.partitions[state.slots[id].partition].price(state.replica(id).origin)) as f32
        };
        let arrivals = &state.side_constraints.trackers.arrivals;
        let transient = |id: SlotId| arrivals.share_of(problem.load(state.slots[id].load())) as f32;
        let facts = (0..state.slots.len()).map(|id| Facts { rank: 0, price: price(id), transient: transient(id) });
        let mut facts = Vec::from_iter(facts);
        let fixed = function.fixed_size();
        let size = |id: u32| {
            function.load_size(problem.load(state.slots[id as usize].load()))
                + f64::from(facts[id as usize].price)
                + fixed
        };
        let may_change = |slot: &Slot| slot.node != NOWHERE && (slot.movable || slot.stateful);
        let changing = (0..).zip(&state.slots).filter(|(_, slot)| may_change(slot));
        let mut sized = Vec::from_iter(changing.map(|(id, _)| (size(id), id)));
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        (0..).zip(&sized).for_each(|(rank, &(_, id))| facts[id as usize].rank = rank);
        let mean = |power: f64| sized.iter().map(|(size, _)| size.powf(power)).sum::<f64>() / sized.len() as f64;
        let entries_per_unit = tuning::URN_ENTRIES / mean(tuning::SIZE_POWER);
        let copies = |&(size, id): &(f64, u32)| {
            std::iter::repeat_n(id, (size.powf(tuning::SIZE_POWER) * entries_per_unit).ceil() as usize)
        };
        let (entries, by_size) = (sized.iter().flat_map(copies).collect(), sized.iter().map(|&(_, id)| id).collect());
        Self { entries, by_size, facts, mean_size: mean(1.0).max(1.0) }
    }

    pub(super) fn transient_load(&self, id: SlotId) -> f32 {
        self.facts[id].transient
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Shift,
    /// The replica takes the place of another, which goes to a third node.
    Chain,
    TwoForOne,
    /// A change within its partition: of the primary, or else of two replicas' places.
    Sibling,
    /// An exchange with a replica of about its size.
    Peer,
    Exchange,
}

/// A replica that is drawn for several proposals of one kind.
pub(super) struct Draw<'a> {
    id: SlotId,
    kind: Kind,
    /// What changes if it just leaves.
    relief: f32,
    /// The nodes that it may use, if those are few.
    pool: &'a [NodeId],
}

/// One state, as the proposals read it.
pub(super) struct Proposer<'a> {
    pub(super) state: &'a State<'a>,
    pub(super) hinges: &'a Hinges,
    pub(super) urn: &'a Urn,
    pub(super) distances: Option<&'a DistanceTable>,
    pub(super) per_node: f32,
    /// What a typical transient load pays for being away from home.
    pub(super) toll: f32,
}

/// A random number below `count`. Its bias is far too small to matter here, and it takes no branch.
#[inline(always)]
pub(super) fn below(rng: &mut Rng, count: usize) -> usize {
    ((u64::from(rng.u32(..)) * count as u64) >> u32::BITS) as usize
}

#[inline(always)]
fn any(rng: &mut Rng, list: &[u32]) -> Option<usize> {
    list.get(below(rng, list.len())).map(|&item| item as usize)
}

impl Proposer<'_> {
    #[inline]
    pub(super) fn draw(&self, rng: &mut Rng) -> Draw<'_> {
        const KINDS: [(Kind, u32); 5] = [
            (Kind::Shift, tuning::SHIFT_PERCENT),
            (Kind::Chain, tuning::CHAIN_PERCENT),
            (Kind::TwoForOne, tuning::TWO_FOR_ONE_PERCENT),
            (Kind::Sibling, tuning::SIBLING_PERCENT),
            (Kind::Peer, tuning::PEER_PERCENT),
        ];
        let node =
            any(rng, self.hinges.overloaded.members()).filter(|_| below(rng, 100) < tuning::FOCUS_PERCENT as usize);
        let id = node.and_then(|node| any(rng, &self.state.residents[node])).or_else(|| any(rng, &self.urn.entries));
        let (id, mut roll) = (id.expect("the urn is not empty"), below(rng, 100) as u32);
        let kind = KINDS.into_iter().find(|&(_, share)| roll.checked_sub(share).map(|rest| roll = rest).is_none());
        let (node, kind) = (self.state.slots[id].node, kind.map_or(Kind::Exchange, |(kind, _)| kind));
        let emptying = if self.state.residents[node].len() == 1 { self.per_node } else { 0.0 };
        let leave = || self.hinges.change(node, self.hinges.nothing(), self.amounts(id, node)) - self.price(id, node);
        let pool = self.state.dense.sparse_pool(self.state.slots[id].partition);
        Draw {
            id,
            kind,
            pool,
            relief: if matches!(kind, Kind::Shift | Kind::Chain) { leave() - emptying } else { 0.0 },
        }
    }

    /// A random change for the replica that is drawn, if that seems to add no more than `threshold`.
    #[inline]
    pub(super) fn propose(
        &self,
        &Draw { id, kind, relief, pool }: &Draw,
        threshold: f32,
        rng: &mut Rng,
    ) -> Option<Steps> {
        let (state, slot) = (self.state, &self.state.slots[id]);
        let destination = |rng: &mut Rng| {
            let goes_home = slot.has_moved() & (below(rng, 100) < tuning::HOME_PERCENT as usize);
            let other = self.sample(pool, rng);
            Some(std::hint::select_unpredictable(goes_home, slot.home, other)).filter(|&node| node != slot.node)
        };
        let other = match kind {
            Kind::Shift => {
                let node = destination(rng).filter(|_| relief <= threshold)?;
                return (relief + self.arrival(id, node) <= threshold).then(|| smallvec![Move::Shift(id, node)]);
            }
            Kind::Chain => return self.chain(id, destination(rng)?, threshold - relief, rng),
            Kind::TwoForOne => return self.two_for_one(id, destination(rng)?, threshold, rng),
            Kind::Sibling if state.counts[slot.partition] > 1 => {
                let siblings = state.slots_of(slot.partition);
                let other = Some(siblings.start + below(rng, siblings.len()));
                let other = other.filter(|&other| state.slots[other].node != NOWHERE)?;
                if slot.stateful {
                    return self.promotion(id, other, threshold);
                }
                other
            }
            Kind::Peer => {
                let rank = self.urn.facts[id].rank as usize + below(rng, 2 * tuning::PEER_RANGE);
                *self.urn.by_size.get(rank.wrapping_sub(tuning::PEER_RANGE))? as usize
            }
            Kind::Sibling | Kind::Exchange => {
                let node = destination(rng)?;
                any(rng, &state.residents[node])?
            }
        };
        self.exchange(id, other, threshold)
    }

    #[inline(always)]
    fn sample(&self, pool: &[NodeId], rng: &mut Rng) -> NodeId {
        if pool.is_empty() { NodeId::new(below(rng, self.state.residents.len())) } else { pool[below(rng, pool.len())] }
    }

    #[inline(always)]
    fn amounts(&self, id: SlotId, node: NodeId) -> Amounts<'_> {
        let slot = &self.state.slots[id];
        self.hinges.amounts(slot, slot.load(), node)
    }

    /// What the replica pays for being on `node`.
    #[inline(always)]
    fn price(&self, id: SlotId, node: NodeId) -> f32 {
        let home = self.state.slots[id].home;
        if home == NOWHERE {
            return 0.0;
        }
        let distance = self.distances.map_or(0.0, |table| table.between(home, node) as f32);
        let Facts { price, transient, .. } = self.urn.facts[id];
        (price + self.toll * transient + distance) * f32::from(home != node)
    }

    /// How the price of the replica changes if it goes to `node`.
    #[inline(always)]
    fn repricing(&self, id: SlotId, node: NodeId) -> f32 {
        self.price(id, node) - self.price(id, self.state.slots[id].node)
    }

    #[inline(always)]
    fn arrival(&self, id: SlotId, node: NodeId) -> f32 {
        let opening = if self.state.residents[node].is_empty() { self.per_node } else { 0.0 };
        self.hinges.change(node, self.amounts(id, node), self.hinges.nothing()) + self.price(id, node) + opening
    }

    /// How the lanes of the node of replica `old` change if `new` takes its place.
    #[inline(always)]
    fn replacement(&self, old: SlotId, new: SlotId) -> f32 {
        let node = self.state.slots[old].node;
        self.hinges.change(node, self.amounts(new, node), self.amounts(old, node))
    }

    #[inline(always)]
    fn exchange(&self, first: SlotId, second: SlotId, threshold: f32) -> Option<Steps> {
        let (from, to) = (self.state.slots[first].node, self.state.slots[second].node);
        let change = self.replacement(first, second) + self.replacement(second, first);
        let change = change + self.repricing(first, to) + self.repricing(second, from);
        (change <= threshold && from != to).then(|| smallvec![Move::Shift(first, to), Move::Shift(second, from)])
    }

    fn chain(&self, id: SlotId, node: NodeId, threshold: f32, rng: &mut Rng) -> Option<Steps> {
        let other = any(rng, &self.state.residents[node])?;
        let allowed = threshold - self.replacement(other, id) - self.price(id, node) + self.price(other, node);
        let (slot, mut best) = (&self.state.slots[other], (Some(allowed).filter(|&left| left >= 0.0)?, None));
        let pool = self.state.dense.sparse_pool(slot.partition);
        let others = (1..tuning::CHAIN_NODES).map(|_| self.sample(pool, rng));
        for third in others.chain([slot.home]).filter(|it| ![node, self.state.slots[id].node, NOWHERE].contains(it)) {
            let change = self.arrival(other, third);
            best = if change <= best.0 { (change, Some(third)) } else { best };
        }
        Some(smallvec![Move::Shift(other, best.1?), Move::Shift(id, node)])
    }

    fn two_for_one(&self, id: SlotId, to: NodeId, threshold: f32, rng: &mut Rng) -> Option<Steps> {
        let (from, residents) = (self.state.slots[id].node, &self.state.residents[to]);
        let (first, second) = (any(rng, residents)?, any(rng, residents)?);
        let change_on = |node: NodeId, sign: f32| {
            let [own, first, second] = [id, first, second].map(|id| self.amounts(id, node));
            self.hinges.change_by(node, |index| (own[index] - first[index] - second[index]) * sign)
        };
        let prices = self.repricing(id, to) + self.repricing(first, from) + self.repricing(second, from);
        (first != second && change_on(to, 1.0) + change_on(from, -1.0) + prices <= threshold)
            .then(|| smallvec![Move::Shift(id, to), Move::Shift(first, from), Move::Shift(second, from)])
    }

    /// Two replicas change roles, if one of them is the primary. The cost of the swap is left to the exact count.
    fn promotion(&self, first: SlotId, second: SlotId, threshold: f32) -> Option<Steps> {
        let slots = [first, second].map(|id| &self.state.slots[id]);
        let change = |slot: &Slot| {
            let [new, old] =
                [!slot.primary, slot.primary].map(|it| self.hinges.amounts(slot, slot.loads.of(it), slot.node));
            self.hinges.change(slot.node, new, old)
        };
        (slots[0].primary != slots[1].primary && change(slots[0]) + change(slots[1]) <= threshold)
            .then(|| smallvec![Move::Promote(if slots[0].primary { second } else { first })])
    }
}
