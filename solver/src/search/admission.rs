//! Decides which new replicas get a place when not all can.
//!
//! Replicas are admitted in the order of their *bulk*: their load, priced by how scarce room is in each dimension.

use quorate_models::{LoadId, NodeId, PartitionId, Target};

use super::index_set::pick;
use super::presolve::PartitionBound;
use super::state::State;
use crate::dense::slots::{NOWHERE, SlotId};
use crate::parameters::placement as tuning;

impl State<'_> {
    /// Adds at least `wanted` replicas, whether they fit or not. Returns whether it could.
    pub(crate) fn admit(&mut self, wanted: u64, partition_bounds: &[PartitionBound]) -> bool {
        let scarcity = self.scarcity();
        let mut missing = wanted;
        // Leaving out a large replica may let several small ones in.
        if self.rng.bool() {
            let is_optional = |&id: &SlotId| self.slots[id].home == NOWHERE && self.slots[id].node != NOWHERE;
            let optional: Vec<SlotId> = (0..self.slots.len()).filter(is_optional).collect();
            let sample = self.rng.choose_multiple(optional, tuning::EVICTION_SAMPLE);
            let bulk = |id: SlotId| self.bulk(self.slots[id].load(), &scarcity);
            missing +=
                sample.into_iter().max_by(|&a, &b| bulk(a).total_cmp(&bulk(b))).map_or(0, |id| self.leave_out(id));
        }
        let (noise, shared) = (self.rng.f64().powi(tuning::ADMISSION_NOISE_POWER), self.shared);
        for id in self.waiting(partition_bounds, &scarcity, noise).into_iter().take_while(|_| !shared.is_over()) {
            missing = missing.saturating_sub(self.grow(id, missing, partition_bounds[id].count).into());
            if missing == 0 {
                return true;
            }
        }
        false
    }

    /// Adds to a feasible layout the partitions that fit as it stands, until many in a row have not.
    pub(crate) fn admit_what_fits(&mut self, partition_bounds: &[PartitionBound]) {
        let mut misses = 0;
        self.failed_scans = 0;
        for id in self.waiting(partition_bounds, &self.scarcity(), 0.0) {
            if misses > tuning::MOST_ADMISSION_MISSES || self.shared.is_over() {
                return;
            }
            self.grow(id, u64::MAX / 2, partition_bounds[id].count);
            misses = if self.is_feasible() { 0 } else { misses + 1 };
            if misses > 0 {
                self.undo(0);
            }
        }
    }

    /// The partitions that could have more replicas, in the order of the mean bulk of those, with some `noise`.
    fn waiting(&mut self, partition_bounds: &[PartitionBound], scarcity: &[f64], noise: f64) -> Vec<PartitionId> {
        let (problem, mut short) = (self.dense.problem, Vec::new());
        for id in problem.partition_ids().filter(|&id| self.counts[id] < partition_bounds[id].count) {
            let [secondary, primary] =
                [false, true].map(|primary| self.bulk(problem.partitions[id].fresh.of(primary), scarcity));
            let primary_share =
                if self.counts[id] == 0 { (primary - secondary) / f64::from(partition_bounds[id].count) } else { 0.0 };
            short.push(((secondary + primary_share) * (1.0 + noise * self.rng.f64()), id));
        }
        short.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.work += self.slots.len() as u64;
        short.into_iter().map(|(_, id)| id).collect()
    }

    /// Gives `partition` as near to `wanted` more replicas as its rules allow, up to `most` in all. Returns how many.
    fn grow(&mut self, partition: PartitionId, wanted: u64, most: u32) -> u32 {
        let before = self.counts[partition];
        let enough = u64::from(before) + wanted;
        let mut counts: Vec<u32> =
            self.dense.problem.counts_up_to(partition, most).take_while(|&count| count > before).collect();
        counts.sort_by_key(|&count| (u64::from(count) > enough, u64::from(count).abs_diff(enough)));
        self.begin();
        counts.into_iter().take(tuning::COUNTS_TRIED).any(|count| self.resize(partition, count));
        self.counts[partition] - before
    }

    /// The price of `load`, given the [scarcity](State::scarcity) of each dimension.
    fn bulk(&self, load: LoadId, scarcity: &[f64]) -> f64 {
        self.dense.load(load).as_flattened().iter().zip(scarcity).map(|(amount, price)| amount.abs() * price).sum()
    }

    /// For each dimension, a price for one unit that rises steeply as the cluster's room in it runs out.
    fn scarcity(&self) -> Vec<f64> {
        let units = self.dense.units.as_flattened();
        let nodes = self.dense.problem.node_ids().filter(|&node| !self.residents[node].is_empty());
        let room = |lane: usize| {
            let rooms = nodes.clone().map(|node| -self.excess[self.lanes(node)].as_flattened()[lane] / units[lane]);
            rooms.map(|room| room.clamp(0.0, tuning::MOST_COUNTED_ROOM) + tuning::LEAST_COUNTED_ROOM).sum::<f64>()
        };
        (0..units.len()).map(|lane| 1.0 / (units[lane] * (1.0 + room(lane)))).collect()
    }

    /// Gives `partition` `count` replicas, or changes nothing. Returns whether it did.
    fn resize(&mut self, partition: PartitionId, count: u32) -> bool {
        self.begin();
        if count < self.counts[partition] || !self.fill(partition, count, &[], &|_, _| true) {
            self.undo(0);
            self.place_by_flow(partition, count, None);
        }
        let is_resized = self.counts[partition] == count
            && !self.side_constraints.trackers.is_oversized(self.dense.problem, partition);
        if !is_resized {
            self.undo(0);
        }
        is_resized
    }

    /// Leaves a new replica unplaced, with as few others as its partition's rules allow. Returns how many went.
    fn leave_out(&mut self, id: SlotId) -> u64 {
        let (problem, partition) = (self.dense.problem, self.slots[id].partition);
        let before = self.counts[partition];
        self.begin();
        self.put(id, NOWHERE, false);
        if !self.is_legal(partition, &self.placement(partition)) {
            self.undo(0);
            problem
                .counts_up_to(partition, before - 1)
                .take(tuning::COUNTS_TRIED)
                .any(|count| self.resize(partition, count));
        }
        u64::from(before - self.counts[partition])
    }

    /// Leaves out new replicas of overloaded nodes until none is overloaded. Returns whether that worked.
    pub(crate) fn leave_out_until_feasible(&mut self) -> bool {
        for _ in 0..tuning::EVICTIONS_PER_OVERLOAD * self.overloaded.members().len() {
            let overloaded = pick(self.overloaded.members(), &mut self.rng).filter(|_| !self.shared.is_over());
            let Some(node) = overloaded.map(NodeId::new) else { break };
            let relief = |id: SlotId| self.penalty_delta(node, self.dense.no_load, self.slots[id].load());
            let residents = self.residents[node].iter().map(|&id| id as SlotId);
            let optional = residents.filter(|&id| self.slots[id].home == NOWHERE && !self.slots[id].primary);
            if let Some(id) = optional.min_by(|&a, &b| relief(a).total_cmp(&relief(b))) {
                self.leave_out(id);
            }
            self.breakout(tuning::WORK_PER_EVICTION);
        }
        self.is_feasible()
    }

    /// Leaves out every new replica that the rules let go. Returns whether there was any.
    pub(crate) fn leave_out_all(&mut self) -> bool {
        let problem = self.dense.problem;
        let mut has_shrunk = false;
        for id in problem.partition_ids() {
            let (before, mut replicas) = (self.counts[id], self.placement(id));
            replicas.retain(|replica| replica.origin.is_some());
            if replicas.len() == before as usize {
                continue;
            }
            if self.is_legal(id, &replicas) {
                self.assign(id, &replicas);
            } else if problem.service_of(id).target != Target::EveryNode {
                (problem.least_count(id)..before)
                    .take(tuning::COUNTS_TRIED)
                    .any(|count| self.place_by_flow(id, count, None).is_some());
            }
            has_shrunk |= self.counts[id] < before;
            self.commit();
        }
        has_shrunk
    }
}
