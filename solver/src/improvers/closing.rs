//! Chooses which nodes stay open when fewer are wanted, and empties the others.
//!
//! Each requirement of the [`Cover`] is a set of nodes with the load that must land on it. The choice evens out how
//! nearly the open nodes' capacity is used up in each, through a steep penalty on that ratio.

use fastrand::Rng;
use quorate_models::{NodeId, NodeState};

use crate::SharedState;
use crate::counting::cover::Cover;
use crate::dense::slots::NOWHERE;
use crate::parameters::tightening::{
    CLOSING_NOISE, COMPARED_KINDS, EVACUATION_FLOWS, LEAST_SUPPLY, SIZE_TIE_BREAK, STEEPNESS,
};
use crate::search::state::State;

/// Leaves at most `target` nodes open, chosen with some noise if the search `is_stuck`.
/// Returns whether every partition found a place on them.
pub(super) fn close_nodes(state: &mut State, cover: &Cover, target: usize, is_stuck: bool) -> bool {
    let rank = |nodes: &[NodeId]| Vec::from_iter(nodes.iter().map(|&node| (worth(state, node), node)));
    let mut ranked: Vec<Vec<(f64, NodeId)>> = cover.kinds.iter().map(|kind| rank(&kind.nodes)).collect();
    let mut choice = Choice { cover, supplies: vec![0.0; cover.requirements.len()], open: vec![0; cover.kinds.len()] };
    let mut floors = Vec::new();
    for (kind, nodes) in ranked.iter().enumerate() {
        choice.change(kind, nodes.iter().filter(|&&(worth, _)| worth > 0.0).count() as isize);
        floors.push(nodes.iter().filter(|&&(worth, _)| worth == f64::MAX).count());
    }
    let noise = if is_stuck { CLOSING_NOISE } else { 0.0 };
    choice.shrink(target, &floors, noise, &mut state.rng, state.shared);
    state.work += (cover.kinds.len() * state.residents.len()) as u64;
    state.open.clear();
    for (nodes, &count) in ranked.iter_mut().zip(&choice.open) {
        nodes.iter_mut().for_each(|(worth, _)| *worth *= 1.0 - noise * state.rng.f64());
        nodes.sort_by(|a, b| b.0.total_cmp(&a.0));
        state.open.extend(nodes[..count].iter().map(|(_, node)| node.index()));
    }
    state.open.count_ones(..) <= target && evacuate(state)
}

/// What emptying `node` would take: the cost of its moves if that counts, or else its load. `f64::MAX` if it cannot be done.
fn worth(state: &State, node: NodeId) -> f64 {
    let slots = || state.residents[node].iter().map(|&id| &state.slots[id as usize]);
    let is_paused = state.dense.problem.nodes[node].state == NodeState::Paused;
    if slots().any(|slot| is_paused || !slot.movable) {
        return f64::MAX;
    }
    let worths = slots().map(|slot| {
        let size = state.dense.size(slot.load()) + SIZE_TIE_BREAK;
        let cost = if slot.node == slot.home { slot.move_cost } else { 0.0 };
        if state.objective_weight > 0.0 { SIZE_TIE_BREAK * size + cost } else { size }
    });
    worths.sum()
}

/// Moves every replica off the closed nodes, the largest first, whether it fits or not.
fn evacuate(state: &mut State) -> bool {
    let is_closed =
        |state: &State, id: usize| state.slots[id].node != NOWHERE && !state.open[state.slots[id].node.index()];
    let mut partitions: Vec<_> = (state.dense.problem.partition_ids())
        .filter(|&partition| state.slots_of(partition).any(|id| is_closed(state, id)))
        .map(|partition| (state.dense.size(state.slots[state.slots_of(partition).start].load()), partition))
        .collect();
    partitions.sort_by(|a, b| b.0.total_cmp(&a.0));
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

    /// How the penalty changes if `by` more nodes of `kind` are open.
    fn price(&self, kind: usize, by: f64) -> f64 {
        let penalty = |supply: f64| supply.max(LEAST_SUPPLY).powi(-STEEPNESS);
        self.cover.kinds[kind]
            .shares
            .iter()
            .map(|&(requirement, share)| {
                penalty(self.supplies[requirement] + by * share) - penalty(self.supplies[requirement])
            })
            .sum()
    }

    /// The `allowed` kind for which that change is least.
    fn best(&self, by: f64, noise: f64, rng: &mut Rng, allowed: impl Fn(usize) -> bool) -> Option<usize> {
        let (kinds, most) = (self.open.len(), COMPARED_KINDS / self.open.len().max(1));
        let first = if kinds > most { rng.usize(..kinds) } else { 0 };
        let prices = (first..kinds)
            .chain(0..first)
            .filter(|&kind| allowed(kind))
            .take(most)
            .map(|kind| (self.price(kind, by) * (1.0 + noise * rng.f64()), kind));
        prices.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, kind)| kind)
    }

    /// Closes nodes down to `target`, then trades open for closed ones while that helps.
    fn shrink(&mut self, target: usize, floors: &[usize], noise: f64, rng: &mut Rng, shared: &SharedState) {
        let close = |choice: &mut Self, rng: &mut Rng| {
            let kind = choice.best(-1.0, noise, rng, |kind| choice.open[kind] > floors[kind])?;
            choice.change(kind, -1);
            Some(kind)
        };
        for _ in (target..self.open.iter().sum()).take_while(|_| !shared.is_over()) {
            close(self, rng);
        }
        for _ in (0..target).take_while(|_| !shared.is_over()) {
            let Some(opened) = self.best(1.0, noise, rng, |kind| self.open[kind] < self.cover.kinds[kind].nodes.len())
            else {
                return;
            };
            self.change(opened, 1);
            if close(self, rng) == Some(opened) {
                return;
            }
        }
    }
}
