//! The zones' linking rows: the load in a zone is at most the sum of its nodes' limits.
//!
//! They make a replica that leaves pay for room somewhere, even while its partition is not routed.

use quorate_models::limits::{MAX_AMOUNT, MAX_REPLICAS};
use quorate_models::{LoadId, NodeId};
use smallvec::SmallVec;

use super::relaxation::{LinkingRow, Relaxation};
use crate::dense::limits::UNLIMITED;
use crate::dense::pattern::{Change, ReplicaDecision, RowKind};

/// No layout adds more load than this to a zone.
const MOST_LOAD: i128 = (MAX_REPLICAS * MAX_AMOUNT) as i128;

impl Relaxation<'_> {
    /// Gives each zone its rows, unless it has them or is the only one. Returns whether it added rows.
    pub(super) fn add_zone_rows(&mut self) -> bool {
        let (dense, zones, dimensions) = (self.context.dense, &self.context.zones, self.context.dense.dimensions.len());
        if zones.count < 2 || self.zone_rows.is_some() {
            return false;
        }
        let mut rooms = vec![0i128; zones.count * dimensions];
        let mut add = |node: NodeId, amounts: &[f64], whole: fn(f64) -> i128| {
            let rooms = &mut rooms[usize::from(zones.of(node)) * dimensions..][..dimensions];
            rooms.iter_mut().zip(amounts).for_each(|(room, &amount)| *room += whole(amount));
        };
        for node in dense.problem.node_ids() {
            // A limit this high may be no limit, less the new instances that must be on every node.
            let whole = |limit| if limit < UNLIMITED / 2.0 { i128::from(limit as i64) } else { 2 * MOST_LOAD };
            add(node, self.limits.of(node).as_flattened(), whole);
        }
        for partition in &dense.problem.partitions {
            for &replica in &partition.today() {
                add(replica.node, dense.load(partition.load_of(replica)).as_flattened(), |load| {
                    -i128::from(load as i64)
                });
            }
        }
        self.zone_rows = Some(self.rows.len());
        for (index, room) in rooms.into_iter().enumerate() {
            let (zone, dimension) = (index / dimensions, index % dimensions);
            self.rows.push(LinkingRow {
                kind: RowKind::Zone(zone as u8, dense.dimensions[dimension]),
                partitions: SmallVec::new(),
                class: None,
                room: room.clamp(-MOST_LOAD, MOST_LOAD) as i64,
                unit: dense.units.as_flattened()[dimension],
            });
        }
        true
    }

    /// The master's coefficients, in the zones' rows, of a pattern with these `changes`.
    pub(super) fn zone_coefficients(&self, changes: &[Change]) -> Vec<(u32, f32)> {
        let Some(first) = self.zone_rows else { return Vec::new() };
        let (dense, dimensions) = (self.context.dense, self.context.dense.dimensions.len());
        let mut sums = vec![0.0; self.context.zones.count * dimensions];
        for (zone, load, sign) in changes.iter().flat_map(|change| self.zone_loads(change)) {
            let sums = sums[usize::from(zone) * dimensions..][..dimensions].iter_mut();
            sums.zip(dense.load(load).as_flattened()).for_each(|(sum, amount)| *sum += f64::from(sign) * amount);
        }
        (first..).zip(sums).map(|(row, sum)| (row as u32, (sum / self.rows[row].unit) as f32)).collect()
    }

    /// The zones that `change` loads or relieves, each with the load and its sign.
    pub(super) fn zone_loads(&self, change: &Change) -> impl Iterator<Item = (u8, LoadId, i8)> + use<> {
        let (partition, here) =
            (&self.context.dense.problem.partitions[change.partition], self.context.zones.of(change.node));
        let loads = partition.loads(change.origin);
        let before = change.origin.map(|_| (here, loads.of(change.origin == partition.primary), -1));
        let after = match change.decision {
            ReplicaDecision::Leave { primary } => change
                .zone
                .filter(|_| !self.linking[change.partition].is_routed)
                .map(|zone| (zone, loads.of(primary), 1)),
            ReplicaDecision::Drop => None,
            ReplicaDecision::Stay { .. } | ReplicaDecision::Arrive(_) => Some((here, self.load(change), 1)),
        };
        before.into_iter().chain(after)
    }
}
