//! The random moves of [cost annealing](super::cost_annealing), each with an estimate of what it changes.
//!
//! Large replicas decide the cost and are the hardest to move, so they are drawn more often, and traded for their like.

use fastrand::Rng;
use quorate_models::{DistanceTable, NodeId};
use smallvec::{SmallVec, smallvec};

use super::hinges::{Amounts, Hinges};
use super::moves::Move;
use super::state::State;
use super::urn::{Facts, Urn};
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::parameters::cost_annealing::{CHAIN_NODES, PEER_RANGE, Style};

/// Moves that are made together, in order.
pub(super) type Steps = SmallVec<[Move; 3]>;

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
    pub(super) style: &'a Style,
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
fn happens(rng: &mut Rng, percent: usize) -> bool {
    below(rng, 100) < percent
}

#[inline(always)]
fn any(rng: &mut Rng, list: &[u32]) -> Option<usize> {
    list.get(below(rng, list.len())).map(|&item| item as usize)
}

impl Proposer<'_> {
    #[inline]
    pub(super) fn draw(&self, rng: &mut Rng) -> Draw<'_> {
        let (state, style) = (self.state, self.style);
        let overloaded = any(rng, self.hinges.overloaded.members()).filter(|_| happens(rng, style.focus_percent));
        let id = match overloaded {
            Some(node) => self.resident(NodeId::new(node), rng),
            None if happens(rng, style.moved_percent) => {
                let node = self.sample(&[], rng);
                any(rng, &state.changes_at[node])
            }
            None => None,
        };
        let id = id.or_else(|| any(rng, &self.urn.entries)).expect("the urn is not empty");
        let kinds = [
            (Kind::Shift, style.shift_percent),
            (Kind::Chain, style.chain_percent),
            (Kind::TwoForOne, style.two_for_one_percent),
            (Kind::Sibling, style.sibling_percent),
            (Kind::Peer, style.peer_percent),
        ];
        let mut roll = below(rng, 100);
        let kind = kinds.into_iter().find(|&(_, share)| roll.checked_sub(share).map(|rest| roll = rest).is_none());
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
            let goes_home = slot.has_moved() & happens(rng, self.style.home_percent);
            let other = self.sample(pool, rng);
            Some(std::hint::select_unpredictable(goes_home, slot.home, other))
                .filter(|&node| node != slot.node && state.open.contains(node.index()))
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
                let rank = self.urn.facts[id].rank as usize + below(rng, 2 * PEER_RANGE);
                *self.urn.by_size.get(rank.wrapping_sub(PEER_RANGE))? as usize
            }
            Kind::Sibling | Kind::Exchange => {
                let node = destination(rng)?;
                self.resident(node, rng)?
            }
        };
        self.exchange(id, other, threshold)
    }

    /// A random replica on `node`. One that has moved already moves again for nothing, so those are favoured.
    #[inline(always)]
    fn resident(&self, node: NodeId, rng: &mut Rng) -> Option<SlotId> {
        let changed = happens(rng, self.style.moved_resident_percent).then(|| any(rng, &self.state.changes_at[node]));
        changed
            .flatten()
            .filter(|&id| self.state.slots[id].node == node)
            .or_else(|| any(rng, &self.state.residents[node]))
    }

    /// A random node of `pool`, or any open one if that is empty.
    #[inline(always)]
    fn sample(&self, pool: &[NodeId], rng: &mut Rng) -> NodeId {
        let pool = if pool.is_empty() { &self.urn.open } else { pool };
        pool[below(rng, pool.len())]
    }

    #[inline(always)]
    fn amounts(&self, id: SlotId, node: NodeId) -> Amounts<'_> {
        let slot = &self.state.slots[id];
        self.hinges.amounts(slot, slot.primary, node)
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
        let other = self.resident(node, rng)?;
        let allowed = threshold - self.replacement(other, id) - self.price(id, node) + self.price(other, node);
        let (slot, mut best) = (&self.state.slots[other], (Some(allowed).filter(|&left| left >= 0.0)?, None));
        let pool = self.state.dense.sparse_pool(slot.partition);
        let others = (1..CHAIN_NODES).map(|_| self.sample(pool, rng));
        let is_third =
            |it: &NodeId| ![node, self.state.slots[id].node].contains(it) && self.state.open.contains(it.index());
        for third in others.chain([slot.home]).filter(is_third) {
            let change = self.arrival(other, third);
            best = if change <= best.0 { (change, Some(third)) } else { best };
        }
        Some(smallvec![Move::Shift(other, best.1?), Move::Shift(id, node)])
    }

    fn two_for_one(&self, id: SlotId, to: NodeId, threshold: f32, rng: &mut Rng) -> Option<Steps> {
        let (from, first, second) = (self.state.slots[id].node, self.resident(to, rng)?, self.resident(to, rng)?);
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
            let [new, old] = [!slot.primary, slot.primary].map(|it| self.hinges.amounts(slot, it, slot.node));
            self.hinges.change(slot.node, new, old)
        };
        (slots[0].primary != slots[1].primary && change(slots[0]) + change(slots[1]) <= threshold)
            .then(|| smallvec![Move::Promote(if slots[0].primary { second } else { first })])
    }
}
