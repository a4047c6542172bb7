//! Among equally good layouts, prefers headroom and even primaries.
//!
//! A replica that arrives somewhere could arrive elsewhere for nothing, and so could a role that changes hands. Each
//! goes to the node that is then least full, in coarse levels, and within a level to the one furthest below its shares.

use quorate_models::{Measure, NodeId, NodeLoads, Objective, PartitionId, Problem};
use smallvec::SmallVec;

use super::Tidier;
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, Slot, SlotId};
use crate::parameters::tidying as tuning;

/// The less, the better a node suits a replica: its level of fullness, and then how crowded it is.
type Score = (u32, f32);

/// By node, the amount of each metric and then of primaries.
pub(super) struct Amounts {
    width: usize,
    gauges: Vec<Gauge>,
}

#[derive(Clone, Copy)]
struct Gauge {
    amount: f32,
    /// One over the capacity, and over the share; 0 without one.
    per_capacity: f32,
    per_share: f32,
    /// The weight in `imbalance`.
    weight: f32,
}

impl Amounts {
    pub(super) fn new(problem: &Problem, loads: &NodeLoads) -> Self {
        let gauge = |node: NodeId, term: usize, amount: u64| {
            let capacity = problem.nodes[node].capacities.get(term).copied().flatten();
            let band = problem.balance.get(term).and_then(|term| term.band(node));
            Gauge {
                amount: amount as f32,
                per_capacity: capacity.map_or(0.0, |capacity| (capacity.declared.max(1) as f32).recip()),
                per_share: band.map_or(0.0, |band| (band.share as f32).recip()),
                weight: band.map_or(0.0, |band| band.weight as f32),
            }
        };
        let of_node = |node: NodeId| {
            let amounts = loads.on(node).iter().copied().chain([loads.primaries[node].into()]);
            amounts.enumerate().map(move |(term, amount)| gauge(node, term, amount))
        };
        Self { width: problem.metrics.len() + 1, gauges: problem.node_ids().flat_map(of_node).collect() }
    }

    fn on(&self, node: NodeId) -> &[Gauge] {
        &self.gauges[node.index() * self.width..][..self.width]
    }

    fn primaries(&self, node: NodeId) -> Gauge {
        self.on(node)[self.width - 1]
    }

    fn add(&mut self, node: NodeId, footprint: &[(usize, f32)], sign: f32) {
        footprint
            .iter()
            .for_each(|&(term, amount)| self.gauges[node.index() * self.width + term].amount += sign * amount);
    }

    /// The score of `node` once it has gained `footprint`. Only what that adds to counts.
    #[inline]
    fn score(&self, node: NodeId, footprint: &[(usize, f32)]) -> Score {
        let (gauges, mut fullness, mut crowding) = (self.on(node), 0f32, 0.0);
        for &(term, amount) in footprint {
            let gauge = gauges[term];
            fullness = fullness.max((gauge.amount + amount) * gauge.per_capacity);
            crowding += gauge.weight * amount * (gauge.amount + amount / 2.0) * gauge.per_share * gauge.per_share;
        }
        ((fullness * tuning::LEVELS) as u32, crowding)
    }
}

/// What the replica adds to each amount in a role, where that is anything.
fn footprint(problem: &Problem, slot: &Slot, primary: bool) -> SmallVec<[(usize, f32); 8]> {
    let amounts = problem.load(slot.loads.of(primary)).iter().copied().chain([primary.into()]);
    amounts.enumerate().filter(|&(_, amount)| amount > 0).map(|(term, amount)| (term, amount as f32)).collect()
}

impl Tidier<'_> {
    /// Sends each arrival and each new primary where it suits best, until none gains or the effort is spent.
    pub(super) fn make_headroom(&mut self, mut amounts: Amounts) {
        let (problem, slots) = (self.state.dense.problem, &self.state.slots);
        let is_free = |slot: &Slot| slot.node != NOWHERE && slot.node != slot.home && slot.movable;
        let arrivals = Vec::from_iter((0..slots.len()).filter(|&id| is_free(&slots[id])));
        let is_new = |slot: &&Slot| {
            slot.primary && slot.node != NOWHERE && (slot.swaps || problem.partitions[slot.partition].primary.is_none())
        };
        let elections = Vec::from_iter(slots.iter().filter(is_new).map(|slot| slot.partition));
        let breadth =
            (tuning::SCORES_PER_PASS / arrivals.len().max(1)).max(tuning::LEAST_BREADTH).min(problem.nodes.len());
        let scores = breadth * arrivals.len() + tuning::SCORES_PER_ELECTION * elections.len();
        for _ in 0..(tuning::SCORES / scores.max(1)).clamp(1, tuning::MOST_PASSES) {
            let mut has_changed = false;
            for turn in 0..arrivals.len() + elections.len() {
                if (turn as u64).is_multiple_of(tuning::CLOCK_INTERVAL) && self.is_out_of_time() {
                    return;
                }
                has_changed |= match arrivals.get(turn) {
                    Some(&id) => self.redirect(id, breadth, &mut amounts),
                    None => self.elect(elections[turn - arrivals.len()], &mut amounts),
                };
            }
            if !has_changed {
                return;
            }
        }
    }

    /// Sends an arrival to the best of `breadth` nodes, if that is clearly better than its own. Returns whether it did.
    fn redirect(&mut self, id: SlotId, breadth: usize, amounts: &mut Amounts) -> bool {
        let (problem, slot) = (self.state.dense.problem, self.state.slots[id]);
        let (footprint, nodes) = (footprint(problem, &slot, slot.primary), problem.nodes.len());
        amounts.add(slot.node, &footprint, -1.0);
        let (level, crowding) = amounts.score(slot.node, &footprint);
        let mut best: SmallVec<[(Score, NodeId); 8]> = SmallVec::new();
        let (first, keeps_empty) = (self.state.rng.usize(..nodes), self.order.contains(&Objective::Nodes));
        // Checking a shift reads the whole partition.
        let breadth = if self.state.slots_of(slot.partition).len() > WIDE { 0 } else { breadth };
        for node in (first..nodes).chain(0..first).take(breadth).map(NodeId::new) {
            let (score, is_full) = (amounts.score(node, &footprint), best.len() == tuning::TRIED_NODES);
            let to_beat = if is_full { best[best.len() - 1].0 } else { (level, tuning::CLEAR_GAIN * crowding) };
            if score < to_beat
                && !(keeps_empty && self.state.residents[node].is_empty())
                && self.state.penalty_with(node, slot.load(), self.state.dense.no_load) == 0.0
                && self.state.may_shift(id, node)
                && !self.state.coupling_objects(slot.partition, slot.load(), node)
            {
                best.insert(best.partition_point(|&(other, _)| other <= score), (score, node));
                best.truncate(tuning::TRIED_NODES);
            }
        }
        let has_moved = best.iter().any(|&(_, node)| self.try_change(slot.partition, &[(id, node, slot.primary)]));
        amounts.add(self.state.slots[id].node, &footprint, 1.0);
        has_moved
    }

    /// Gives the role to the replica whose node then has the fewest primaries for its share, unless that is nearly full.
    /// Returns whether the role changed hands.
    fn elect(&mut self, partition: PartitionId, amounts: &mut Amounts) -> bool {
        let (problem, slots) = (self.state.dense.problem, self.state.slots_of(partition));
        let Some(leader) = self.state.primary_of(partition).filter(|_| slots.len() <= WIDE) else { return false };
        let book = |amounts: &mut Amounts, slot: &Slot, sign: f32| {
            amounts.add(slot.node, &footprint(problem, slot, true), sign);
            amounts.add(slot.node, &footprint(problem, slot, false), -sign);
        };
        let (present, home) = (self.state.slots[leader], self.state.slots[leader].node);
        // Passing the role to a node that is no better off may open a way to one that is.
        let band =
            problem.balance.iter().find(|term| term.measure == Measure::Primaries).and_then(|term| term.band(home));
        let may_pass_on = band.is_some_and(|band| amounts.primaries(home).amount > band.high as f32);
        book(amounts, &present, -1.0);
        let mut rank = |id: SlotId| {
            let slot = &self.state.slots[id];
            amounts.add(slot.node, &footprint(problem, slot, false), -1.0);
            let (level, _) = amounts.score(slot.node, &footprint(problem, slot, true));
            amounts.add(slot.node, &footprint(problem, slot, false), 1.0);
            let (primaries, adds_load) = (amounts.primaries(slot.node), slot.loads.primary != slot.loads.secondary);
            let strain = if adds_load { level.saturating_sub(tuning::NEARLY_FULL_LEVEL) } else { 0 };
            (
                strain,
                (primaries.amount + 0.5) * primaries.per_share,
                may_pass_on && id == leader,
                if adds_load { level } else { 0 },
            )
        };
        let to_beat = rank(leader);
        let mut better: SmallVec<[_; 8]> = self.state.placed(partition).map(|id| (rank(id), id)).collect();
        better.retain(|(own, _)| *own < to_beat);
        self.state.rng.shuffle(&mut better);
        better.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("ranks are numbers"));
        let heir = better
            .iter()
            .map(|&(_, id)| id)
            .find(|&id| self.try_change(partition, &[(leader, home, false), (id, self.state.slots[id].node, true)]));
        book(amounts, &self.state.slots[heir.unwrap_or(leader)], 1.0);
        heir.is_some()
    }
}
