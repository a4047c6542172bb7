//! Chooses which nodes stay open when fewer are wanted, and empties the others.
//!
//! Each demand is a set of nodes with the load that must land on it. The choice evens out how
//! nearly the open nodes' capacity is used up in each, through a steep penalty on that ratio.

use quorate_models::{NodeId, NodeState, Values};

use crate::SharedState;
use crate::bounds::demand::{Cover, Demands};
use crate::dense::slots::NOWHERE;
use crate::search::state::State;

const STEEPNESS: i32 = 24;
/// The most kinds of node times the kinds that one choice compares. With many kinds it compares only some.
const BREADTH: usize = 4_000_000;

impl State<'_> {
    /// Leaves at most `target` nodes open. Returns whether every partition found a place on them.
    pub(crate) fn close_nodes(&mut self, demands: &Demands, ceilings: &Values, target: usize, failures: u32) -> bool {
        let problem = self.dense.problem;
        let cover = demands.cover(problem, ceilings);
        let mut choice = Choice { cover: &cover, supplies: vec![0.0; cover.needs], open: vec![0; cover.kinds.len()] };
        let is_pinned = |node: NodeId| {
            problem.nodes[node].state == NodeState::Paused
                || self.residents[node].iter().any(|&id| !self.slots[id as usize].movable)
        };
        let floors: Vec<usize> = cover
            .kinds
            .iter()
            .map(|kind| kind.nodes.iter().filter(|&&node| !self.residents[node].is_empty() && is_pinned(node)).count())
            .collect();
        let mut ranked: Vec<Vec<(f64, NodeId)>> = Vec::new();
        for (index, kind) in cover.kinds.iter().enumerate() {
            let stake = |&id: &u32| {
                let slot = &self.slots[id as usize];
                let size = self.dense.size(slot.load()) + 1e-3;
                if self.objective_weight > 0.0 {
                    1e-3 * size + if slot.node == slot.home { slot.move_cost } else { 0.0 }
                } else {
                    size
                }
            };
            let worth = |node: NodeId| match self.residents[node].iter().map(stake).sum::<f64>() {
                0.0 => 0.0,
                _ if is_pinned(node) => f64::MAX,
                sum => sum,
            };
            ranked.push(kind.nodes.iter().map(|&node| (worth(node), node)).collect());
            ranked[index].iter().filter(|(worth, _)| *worth > 0.0).for_each(|_| choice.change(index, 1));
        }
        let noise = if failures > 0 { 0.5 } else { 0.0 };
        choice.shrink(target, &floors, noise, &mut self.rng, self.shared);
        self.work += (cover.kinds.len() * problem.nodes.len()) as u64;
        self.open.clear();
        for (nodes, &count) in ranked.iter_mut().zip(&choice.open) {
            nodes.iter_mut().for_each(|(worth, _)| *worth *= 1.0 - noise * self.rng.f64());
            nodes.sort_by(|a, b| b.0.total_cmp(&a.0));
            self.open.extend(nodes[..count].iter().map(|(_, node)| node.index()));
        }
        self.open.count_ones(..) <= target && self.evacuate()
    }

    fn evacuate(&mut self) -> bool {
        let is_closed =
            |state: &Self, id: usize| state.slots[id].node != NOWHERE && !state.open[state.slots[id].node.index()];
        let mut partitions: Vec<_> = (self.dense.problem.partition_ids())
            .filter(|&partition| self.slots_of(partition).any(|id| is_closed(self, id)))
            .map(|partition| (self.dense.size(self.slots[self.slots_of(partition).start].load()), partition))
            .collect();
        partitions.sort_by(|a, b| b.0.total_cmp(&a.0));
        partitions.into_iter().all(|(_, partition)| {
            let count = self.counts[partition];
            let pending: Vec<_> = self.slots_of(partition).filter(|&id| is_closed(self, id)).collect();
            self.begin();
            pending.iter().for_each(|&id| self.unplace(id));
            !self.shared.is_over()
                && (self.place_greedily(partition, count, &pending, &|_, _| true)
                    || (0..3).any(|_| self.place_by_flow(partition, count, None).is_some()))
        })
    }
}

/// How many nodes of each kind are open.
struct Choice<'a> {
    cover: &'a Cover,
    /// For each need, the open supply as a multiple of it.
    supplies: Vec<f64>,
    open: Vec<usize>,
}

impl Choice<'_> {
    fn change(&mut self, kind: usize, by: isize) {
        self.open[kind] = self.open[kind].strict_add_signed(by);
        self.cover.kinds[kind].shares.iter().for_each(|&(need, share)| self.supplies[need] += by as f64 * share);
    }

    fn price(&self, kind: usize, by: f64) -> f64 {
        let stress = |supply: f64| supply.max(0.05).powi(-STEEPNESS);
        self.cover.kinds[kind]
            .shares
            .iter()
            .map(|&(need, share)| stress(self.supplies[need] + by * share) - stress(self.supplies[need]))
            .sum()
    }

    fn best(&self, by: f64, noise: f64, rng: &mut fastrand::Rng, allowed: impl Fn(usize) -> bool) -> Option<usize> {
        let (kinds, most) = (self.open.len(), BREADTH / self.open.len().max(1));
        let first = if kinds > most { rng.usize(..kinds) } else { 0 };
        let prices = (first..kinds)
            .chain(0..first)
            .filter(|&kind| allowed(kind))
            .take(most)
            .map(|kind| (self.price(kind, by) * (1.0 + noise * rng.f64()), kind));
        prices.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, kind)| kind)
    }

    /// Closes nodes down to `target`, then trades open for closed ones while that helps.
    fn shrink(&mut self, target: usize, floors: &[usize], noise: f64, rng: &mut fastrand::Rng, shared: &SharedState) {
        let close = |choice: &mut Self, rng: &mut fastrand::Rng| {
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
