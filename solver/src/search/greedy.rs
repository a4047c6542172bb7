//! Places the missing replicas of one partition one at a time, each on an allowed node with room.
//!
//! That is quick, but under tight domain rules it can run into a dead end. Callers then turn to [the flow](super::placing).

use num_integer::Integer;
use quorate_models::{LoadId, NodeId, PartitionId};

use super::state::State;
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::{placement as tuning, work};

/// Says whether a node is among those that a replica should try first.
pub(crate) type Preference<'a> = &'a dyn Fn(SlotId, NodeId) -> bool;

impl State<'_> {
    /// Completes a partition to `count` replicas without moving those that are placed, and without the `dropped` ones,
    /// which are in order. Returns whether it is then legal.
    pub(crate) fn fill(&mut self, id: PartitionId, count: u32, dropped: &[SlotId], prefers: Preference) -> bool {
        let (slots, missing) = (self.slots_of(id), count.saturating_sub(self.counts[id]) as usize);
        let is_pending = |slot: &SlotId| self.slots[*slot].node == NOWHERE && dropped.binary_search(slot).is_err();
        let pending: Vec<SlotId> = slots.clone().filter(is_pending).take(missing).collect();
        if self.slots[slots.start].stateful && !self.slots[slots].iter().any(|slot| slot.primary) {
            let primary = self.choose_primary(id);
            self.put(primary, self.slots[primary].node, true);
        }
        self.place_greedily(id, count, &pending, prefers)
    }

    /// Today's primary, or else the running replica whose node has most room for that role, or else the first.
    fn choose_primary(&self, id: PartitionId) -> SlotId {
        let slots = self.slots_of(id);
        let today = self.dense.problem.partitions[id].primary.map(|origin| slots.start + origin as usize);
        let penalty = |slot: SlotId| match &self.slots[slot] {
            slot if slot.node == NOWHERE => f64::MAX,
            slot => self.penalty_delta(slot.node, slot.loads.primary, slot.loads.secondary),
        };
        let running = slots.clone().filter(|&slot| self.slots[slot].home != NOWHERE);
        today.or_else(|| running.min_by(|&a, &b| penalty(a).total_cmp(&penalty(b)))).unwrap_or(slots.start)
    }

    /// Finds a node for each of the `pending` replicas of `partition`, which are unplaced and have their roles.
    /// Returns whether the partition is then legal with `count` replicas.
    pub(crate) fn place_greedily(
        &mut self,
        partition: PartitionId,
        count: u32,
        pending: &[SlotId],
        prefers: Preference,
    ) -> bool {
        let dense = self.dense;
        let limits = self.domain_limits_at(partition, count).clone();
        let mut held = std::mem::take(&mut self.domain_counts);
        let add = |held: &mut [Vec<u32>; 2], node: NodeId, replicas: i32| {
            for &level in &limits.levels {
                let count = &mut held[dense.levels[level]][dense.path(node)[level]];
                *count = count.wrapping_add_signed(replicas);
            }
        };
        self.view().nodes_of(partition).for_each(|node| add(&mut held, node, 1));
        let trackers = Some(&self.side_constraints.trackers).filter(|_| self.is_coupled(partition));
        let mut wanted = trackers.and_then(|trackers| trackers.preferred_nodes(self.view(), partition));
        wanted.iter_mut().for_each(|nodes| nodes.sort_unstable());
        let batch = self.open_batch(pending.len());
        let is_placed = pending.iter().all(|&id| {
            if pending.len() > WIDE && self.shared.is_over() {
                return false;
            }
            let full_quotas = Vec::from_iter(self.full_quotas(partition, None));
            // A node in a full domain or quota has no rank. One whose domains still lack their least count ranks lowest.
            let rank = |node: NodeId| {
                full_quotas.iter().all(|quota| !quota.limits(node)).then_some(())?;
                limits.levels.iter().try_fold(0, |rank, &level| {
                    let (tree, domain) = (dense.levels[level], dense.path(node)[level]);
                    let (held, range) = (held[tree][domain], limits.range(dense.problem, tree, domain));
                    (held < range.high).then_some(rank + u32::from(range.low > 0 && held >= range.low))
                })
            };
            let is_preferred = |node: NodeId| {
                wanted.as_ref().map_or_else(|| prefers(id, node), |wanted| wanted.binary_search(&node).is_ok())
            };
            let preferred = self.choose_node(id, |node| is_preferred(node).then(|| rank(node)).flatten());
            let Some(node) = preferred.or_else(|| self.choose_node(id, rank)) else { return false };
            self.put(id, node, self.slots[id].primary);
            add(&mut held, node, 1);
            true
        });
        self.close_batch(batch);
        self.view().nodes_of(partition).for_each(|node| add(&mut held, node, -1));
        self.domain_counts = held;
        is_placed && self.counts[partition] == count && self.is_legal(partition, &self.placement(partition))
    }

    /// Scans the nodes in random order for one that has a `rank` and may hold an unplaced replica. It prefers, in this
    /// order: no objection from a coupling, the least penalty, a low rank, much room.
    fn choose_node(&mut self, id: SlotId, rank: impl Fn(NodeId) -> Option<u32>) -> Option<NodeId> {
        let (dense, slot) = (self.dense, self.slots[id]);
        let nodes = dense.problem.nodes.len();
        let (mut index, stride) = (self.rng.usize(..nodes.max(1)), coprime_stride(nodes, &mut self.rng));
        let (mut best, mut with_room, mut scored) = (None, 0, 0);
        let is_full = self.failed_scans > tuning::FAILED_SCANS_WHEN_FULL;
        let most_scored =
            if is_full { tuning::NODES_SCANNED_WHEN_FULL * tuning::OBJECTIONS_PER_SCAN } else { usize::MAX };
        for _ in 0..nodes {
            index = if index + stride >= nodes { index + stride - nodes } else { index + stride };
            let node = NodeId::new(index);
            self.work += 1;
            let Some(rank) = (node != slot.home && self.may_hold(id, node)).then(|| rank(node)).flatten() else {
                continue;
            };
            let is_unwanted = slot.coupled && self.coupling_objects(slot.partition, slot.load(), node);
            let penalty = self.penalty_delta(node, slot.load(), dense.no_load)
                + self.objective_weight * (self.move_cost(&slot, node) - slot.move_cost);
            let score = (is_unwanted, penalty, rank, self.fullness(node, slot.load()));
            if best.is_none_or(|(least, _)| score < least) {
                best = Some((score, node));
            }
            self.work += work::GREEDY_SCORE;
            with_room += usize::from(penalty <= 0.0 && !is_unwanted);
            scored += if is_unwanted { 1 } else { tuning::OBJECTIONS_PER_SCAN };
            if with_room == tuning::GREEDY_CHOICES || scored >= most_scored {
                break;
            }
        }
        let (kept, of) = tuning::FAILED_SCANS_KEPT;
        self.failed_scans = if with_room == 0 { self.failed_scans + 1 } else { self.failed_scans * kept / of };
        best.map(|(_, node)| node)
    }

    /// Orders nodes by their highest excess once they have gained `load`, then by how many replicas they hold.
    fn fullness(&self, node: NodeId, load: LoadId) -> (f64, usize) {
        let dimensions = self.excess[self.lanes(node)].as_flattened().iter().zip(self.dense.load(load).as_flattened());
        let excess =
            dimensions.zip(self.dense.units.as_flattened()).map(|((excess, amount), unit)| (excess + amount) / unit);
        (excess.fold(-tuning::AMPLE_ROOM, f64::max), self.residents[node].len())
    }
}

/// A random step that visits each of `length` positions once.
pub(crate) fn coprime_stride(length: usize, rng: &mut fastrand::Rng) -> usize {
    let mut strides = std::iter::repeat_with(|| rng.usize(1..length.max(2)));
    strides.find(|stride| length == 0 || stride.gcd(&length) == 1).expect("1 is coprime to every length")
}

#[cfg(test)]
mod tests {
    use quorate_models::{Description, Problem, check};

    use super::State;
    use crate::dense::DenseProblem;
    use crate::{Options, SharedState};

    #[test]
    fn greedy_placement_and_the_flow_avoid_nodes_to_which_a_coupling_objects() {
        // Each node has room for all the replicas, but their application allows only one on each.
        let nodes = Vec::from_iter((0..40).map(|index| serde_json::json!({"name": format!("n{index}")})));
        let written = serde_json::json!({
            "version": 1,
            "nodes": nodes,
            "applications": [{"name": "App", "metrics": [{"name": "M", "nodeCapacity": 1}]}],
            "services": [{"name": "s", "kind": "stateless", "target": 1, "partitions": 38, "application": "App", "load": {"M": 1}}],
        });
        let problem = Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap();
        let options = Options::default();
        let shared = SharedState::new(&problem, &options);
        let dense = DenseProblem::new(&problem, &shared.order);
        for uses_flow in [false, true] {
            let mut state = State::new(&shared, &dense);
            for id in problem.partition_ids() {
                assert!(if uses_flow {
                    state.place_by_flow(id, 1, None).is_some()
                } else {
                    state.fill(id, 1, &[], &|_, _| true)
                });
            }
            assert_eq!(check(&problem, &state.layout()).violations, [], "by flow: {uses_flow}");
        }
    }
}
