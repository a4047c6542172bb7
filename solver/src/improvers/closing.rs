//! Chooses which nodes stay open when fewer are wanted, and empties the others.
//!
//! Each requirement of the [`Cover`] is a set of nodes with the load that must land on it. The choice evens out how
//! nearly the open nodes' capacity is used up in each, through a steep penalty on that ratio. Where moves count, what
//! it costs to empty each node is set against that penalty.

use fastrand::Rng;
use quorate_models::{NodeId, NodeLoads, NodeState};
use quorate_proof::Resource;

use crate::SharedState;
use crate::counting::cover::Cover;
use crate::dense::slots::NOWHERE;
use crate::parameters::tightening::{
    CAUTION, COMPARED_KINDS, EVACUATION_FLOWS, LEAST_SUPPLY, MANY_COUPLINGS, SHORTFALL_PENALTY, SIZE_TIE_BREAK,
    STEEPNESS, SUPPLY_TOLERANCE, THRIFTY_NOISE,
};
use crate::search::state::State;

/// How the open nodes are chosen.
#[derive(Clone, Copy)]
pub(super) struct Closing {
    /// Each node's worth and each kind's price is off by up to this share, at random.
    noise: f64,
    /// How many usual costs of emptying a node it is worth to keep one that helps a requirement which is only just met.
    /// If that is infinite, the cost decides only among nodes of one kind.
    caution: f64,
    /// Each requirement is to be covered this many times over.
    margin: f64,
}

impl Closing {
    /// The choice that spares most moves where `doubt` is 0. Towards 1 it leaves more room, and more to chance.
    pub(super) fn thrifty(doubt: f64) -> Self {
        let caution = CAUTION.start() * (CAUTION.end() / CAUTION.start()).powf(doubt);
        Self { noise: THRIFTY_NOISE * doubt, caution, margin: 1.0 }
    }

    /// The choice that leaves most room.
    pub(super) fn roomy(noise: f64) -> Self {
        Self { noise, caution: f64::INFINITY, margin: 1.0 }
    }

    /// The same, but with room for `margin` times each load, as far as there is any.
    pub(super) fn with_margin(self, margin: f64) -> Self {
        Self { margin, ..self }
    }

    /// The same, but no tighter than a layout with these `loads`, which shows that so little room is enough.
    pub(super) fn no_tighter_than(self, cover: &Cover, loads: &NodeLoads) -> Self {
        let mut supplies = vec![0.0; cover.requirements.len()];
        for kind in &cover.kinds {
            let used = kind.nodes.iter().filter(|&&node| loads.replicas[node] > 0).count() as f64;
            kind.shares.iter().for_each(|&(requirement, share)| supplies[requirement] += used * share);
        }
        // Counts of hosts are met exactly without any search, so only loads tell how tight a choice is.
        let loaded =
            cover.requirements.iter().zip(supplies).filter(|((own, _), _)| matches!(own.resource, Resource::Load(_)));
        self.with_margin(loaded.map(|(_, supply)| supply).reduce(f64::min).unwrap_or(1.0).max(1.0))
    }

    /// Leaves at most `target` nodes open. Returns whether they cover every requirement.
    pub(super) fn choose(self, state: &mut State, cover: &Cover, target: usize) -> bool {
        let mut rank = |nodes: &[NodeId]| {
            let mut ranked = Vec::from_iter(nodes.iter().map(|&node| (worth(state, node), node)));
            ranked.iter_mut().for_each(|(worth, _)| *worth *= 1.0 - self.noise * state.rng.f64());
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked
        };
        let ranked = Vec::from_iter(cover.kinds.iter().map(|kind| rank(&kind.nodes)));
        let total: f64 = ranked.iter().flatten().map(|&(worth, _)| worth).filter(|worth| worth.is_finite()).sum();
        let mut choice = Choice {
            cover,
            ranked: &ranked,
            thrift: f64::from(STEEPNESS) / (self.caution * total.max(SIZE_TIE_BREAK)),
            margin: self.margin,
            supplies: vec![0.0; cover.requirements.len()],
            open: vec![0; cover.kinds.len()],
        };
        for (kind, nodes) in ranked.iter().enumerate() {
            choice.change(kind, nodes.iter().filter(|&&(worth, _)| worth > 0.0).count() as isize);
        }
        choice.resize(target, self.noise, &mut state.rng, state.shared);
        state.work += (cover.kinds.len() * state.residents.len()) as u64;
        state.open.clear();
        for (nodes, &count) in ranked.iter().zip(&choice.open) {
            state.open.extend(nodes[..count].iter().map(|(_, node)| node.index()));
        }
        state.open.count_ones(..) <= target && choice.supplies.iter().all(|&supply| supply > 1.0 - SUPPLY_TOLERANCE)
    }
}

/// What emptying `node` would take: the cost of its moves if that counts, or else its load. Infinite if it cannot be done.
fn worth(state: &State, node: NodeId) -> f64 {
    let slots = || state.residents[node].iter().map(|&id| &state.slots[id as usize]);
    let is_paused = state.dense.problem.nodes[node].state == NodeState::Paused;
    if slots().any(|slot| is_paused || !slot.movable) {
        return f64::INFINITY;
    }
    let worths = slots().map(|slot| {
        let size = state.dense.size(slot.load()) + SIZE_TIE_BREAK;
        let cost = if slot.node == slot.home { slot.move_cost } else { 0.0 };
        if state.objective_weight > 0.0 { SIZE_TIE_BREAK * size + cost } else { size }
    });
    worths.sum()
}

/// Moves every replica off the closed nodes, whether it fits or not: the most coupled first, and then the largest.
/// Returns whether every partition found a place.
pub(super) fn evacuate(state: &mut State) -> bool {
    let is_closed =
        |state: &State, id: usize| state.slots[id].node != NOWHERE && !state.open[state.slots[id].node.index()];
    let mut partitions: Vec<_> = (state.dense.problem.partition_ids())
        .filter(|&partition| state.slots_of(partition).any(|id| is_closed(state, id)))
        .map(|partition| (state.dense.size(state.slots[state.slots_of(partition).start].load()), partition))
        .collect();
    let ties = |partition| state.dense.problem.couplings_of(partition).len() / MANY_COUPLINGS;
    partitions.sort_by(|a, b| ties(b.1).cmp(&ties(a.1)).then(b.0.total_cmp(&a.0)));
    partitions.into_iter().all(|(_, partition)| {
        let count = state.counts[partition];
        let pending: Vec<_> = state.slots_of(partition).filter(|&id| is_closed(state, id)).collect();
        state.begin();
        pending.iter().for_each(|&id| state.unplace(id));
        !state.shared.is_over()
            && (state.place_greedily(partition, count, &pending, &|_, _| true)
                || (0..EVACUATION_FLOWS).any(|_| state.place_by_flow(partition, count, None).is_some()))
    })
}

/// How many nodes of each kind are open.
struct Choice<'a> {
    cover: &'a Cover,
    /// By kind, its nodes with their worths, the highest first. The open ones come first.
    ranked: &'a [Vec<(f64, NodeId)>],
    /// The penalty that one unit of worth stands for.
    thrift: f64,
    margin: f64,
    /// For each requirement, the open supply as a multiple of it.
    supplies: Vec<f64>,
    open: Vec<usize>,
}

impl Choice<'_> {
    fn change(&mut self, kind: usize, by: isize) {
        self.open[kind] = self.open[kind].strict_add_signed(by);
        self.cover.kinds[kind]
            .shares
            .iter()
            .for_each(|&(requirement, share)| self.supplies[requirement] += by as f64 * share);
    }

    /// How the penalty changes if `by` more nodes of `kind` are open; `None` if it has no node to open or to close.
    fn price(&self, kind: usize, by: isize) -> Option<f64> {
        let (worth, _) = *self.ranked[kind].get(self.open[kind].checked_add_signed(by.min(0))?)?;
        let change = |&(requirement, share): &(usize, f64)| {
            let is_load = matches!(self.cover.requirements[requirement].0.resource, Resource::Load(_));
            let (now, wanted) = (self.supplies[requirement], if is_load { self.margin } else { 1.0 });
            let penalty = |supply: f64| {
                supply.max(LEAST_SUPPLY).powi(-STEEPNESS) + (wanted - supply).max(0.0) * SHORTFALL_PENALTY
            };
            penalty(now + by as f64 * share) - penalty(now)
        };
        let price = self.cover.kinds[kind].shares.iter().map(change).sum::<f64>() - by as f64 * self.thrift * worth;
        worth.is_finite().then_some(price)
    }

    /// Opens one more node if `by` is 1, or closes one if it is -1, of the kind that suits best. Returns that kind.
    fn step(&mut self, by: isize, noise: f64, rng: &mut Rng) -> Option<usize> {
        let (kinds, most) = (self.open.len(), COMPARED_KINDS / self.open.len().max(1));
        let first = if kinds > most { rng.usize(..kinds) } else { 0 };
        let priced = |kind| Some((self.price(kind, by)? * (1.0 + noise * rng.f64()), kind));
        let prices = (first..kinds).chain(0..first).filter_map(priced).take(most);
        let (_, kind) = prices.min_by(|a, b| a.0.total_cmp(&b.0))?;
        self.change(kind, by);
        Some(kind)
    }

    /// Closes or opens nodes until `target` are open, then trades open for closed ones while that helps.
    fn resize(&mut self, target: usize, noise: f64, rng: &mut Rng, shared: &SharedState) {
        let lack = target as isize - self.open.iter().sum::<usize>() as isize;
        for _ in (0..lack.abs()).take_while(|_| !shared.is_over()) {
            self.step(lack.signum(), noise, rng);
        }
        for _ in (0..target).take_while(|_| !shared.is_over()) {
            if self.step(1, noise, rng).is_none_or(|opened| self.step(-1, noise, rng) == Some(opened)) {
                return;
            }
        }
    }
}
