//! Rules that tie partitions together: affinity, application groups and shared packages.
//!
//! Each tie has a breach, which is zero exactly when its rule holds and otherwise says roughly how
//! many replicas must change, so that the search has a slope to follow.

use std::ops::Range;

use quorate_models::{Affinity, GroupId, NodeId, PartitionId, Problem};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::index_set::{IndexSet, pick};
use super::moves::Move;
use super::state::State;
use crate::dense::WIDE;
use crate::dense::slots::{NOWHERE, Slot, SlotId};

#[derive(Clone)]
struct Host {
    replicas: u32,
    loads: SmallVec<[u64; 2]>,
}

#[derive(Clone, Default)]
struct Usage {
    hosts: FxHashMap<NodeId, Host>,
    /// For each of the group's metrics: its total load, and its new replicas with some of it.
    totals: Vec<(u64, u32)>,
}

/// The ties are numbered: each group, then each child partition.
#[derive(Clone)]
pub(crate) struct SideConstraints {
    groups: Vec<Usage>,
    /// Sorted by parent.
    children: Vec<(PartitionId, Affinity)>,
    /// For a parent, its range of `children`; for a child, its own entry.
    entries: FxHashMap<PartitionId, Range<usize>>,
    /// The cheapest move among each tie's partitions.
    move_costs: Vec<f64>,
    breaches: Vec<f64>,
    pub(crate) weights: Vec<f64>,
    pub(crate) violated: IndexSet,
    /// While a [`Batch`] is open, the partitions whose ties have not been measured since they changed.
    stale: Option<Vec<PartitionId>>,
}

/// Many changes in a row. Measuring a tie reads all its replicas, so that waits until the batch is closed.
#[must_use]
pub(crate) struct Batch {
    is_outermost: bool,
}

impl SideConstraints {
    pub(crate) fn new(problem: &Problem) -> Self {
        let mut children: Vec<_> =
            problem.partition_ids().filter_map(|id| Some((id, problem.service_of(id).affinity?))).collect();
        children.sort_by_key(|(_, affinity)| affinity.parent);
        let mut entries = FxHashMap::default();
        for (index, (child, affinity)) in children.iter().enumerate() {
            entries.insert(*child, index..index + 1);
            entries.entry(affinity.parent).or_insert(index..index).end = index + 1;
        }
        let count = problem.groups.len() + children.len();
        let mut move_costs = vec![f64::MAX; problem.groups.len()];
        for partition in &problem.partitions {
            for &group in &problem.services[partition.service].groups {
                move_costs[group] = move_costs[group].min(partition.move_cost.0 as f64);
            }
        }
        move_costs.iter_mut().filter(|cost| **cost == f64::MAX).for_each(|cost| *cost = 0.0);
        move_costs.extend(children.iter().map(|&(child, _)| problem.partitions[child].move_cost.0 as f64));
        let usage = |metrics: usize| Usage { hosts: FxHashMap::default(), totals: vec![(0, 0); metrics] };
        Self {
            groups: problem.groups.iter().map(|group| usage(group.metrics.len())).collect(),
            children,
            entries,
            move_costs,
            breaches: vec![0.0; count],
            weights: vec![1.0; count],
            violated: IndexSet::new(count),
            stale: None,
        }
    }

    /// A tie starts heavy enough to pay for moving one of its replicas.
    pub(crate) fn reset_weights(&mut self, price: f64, objective_weight: f64) {
        self.weights
            .iter_mut()
            .zip(&self.move_costs)
            .for_each(|(weight, cost)| *weight = price + objective_weight * cost);
    }

    pub(crate) fn binds(&self, problem: &Problem, partition: PartitionId) -> bool {
        self.entries.contains_key(&partition) || !problem.service_of(partition).groups.is_empty()
    }
}

impl<'a> State<'a> {
    /// Books a replica with its groups, and their surcharges with its node.
    pub(crate) fn account_groups(&mut self, slot: &Slot, enters: bool) {
        let problem = self.dense.problem;
        let adjust = |sum: u64, amount: u64| if enters { sum + amount } else { sum - amount };
        let lanes = self.lanes(slot.node);
        for &group in &problem.service_of(slot.partition).groups {
            let (limits, Usage { hosts, totals }) =
                (&problem.groups[group].metrics, &mut self.side_constraints.groups[group]);
            let host = hosts
                .entry(slot.node)
                .or_insert_with(|| Host { replicas: 0, loads: smallvec::smallvec![0; limits.len()] });
            let before = host.replicas;
            host.replicas = adjust(before.into(), 1) as u32;
            for ((limit, load), total) in limits.iter().zip(&mut host.loads).zip(totals) {
                let charge = |replicas: u32, load: u64| if replicas > 0 { limit.surcharge(load) as f64 } else { 0.0 };
                let amount = u64::from(problem.load(slot.load())[limit.metric]);
                let change = charge(host.replicas, adjust(*load, amount)) - charge(before, *load);
                *load = adjust(*load, amount);
                *total = (
                    adjust(total.0, amount),
                    adjust(total.1.into(), u64::from(slot.home == NOWHERE && amount > 0)) as u32,
                );
                for (excess, dimension) in
                    self.excess[lanes.clone()].as_flattened_mut().iter_mut().zip(&self.dense.dimensions)
                {
                    *excess += if dimension.metric == limit.metric { dimension.sign * change } else { 0.0 };
                }
            }
            if host.replicas == 0 {
                hosts.remove(&slot.node);
            }
        }
    }

    /// Opens a batch, if so many `changes` are worth one.
    pub(crate) fn open_batch(&mut self, changes: usize) -> Batch {
        let is_outermost = changes > WIDE && self.side_constraints.stale.is_none();
        if is_outermost {
            self.side_constraints.stale = Some(Vec::new());
        }
        Batch { is_outermost }
    }

    /// Returns the change in energy that the batch has put off.
    pub(crate) fn close_batch(&mut self, batch: Batch) -> f64 {
        let Some(mut partitions) = self.side_constraints.stale.take_if(|_| batch.is_outermost) else { return 0.0 };
        partitions.sort_unstable();
        partitions.dedup();
        let mut side_constraints: Vec<usize> =
            partitions.into_iter().flat_map(|partition| self.ties_of(partition)).collect();
        side_constraints.sort_unstable();
        side_constraints.dedup();
        side_constraints.into_iter().map(|tie| self.reassess(tie)).sum()
    }

    /// Measures again each tie of `partition`, and returns the change in energy.
    pub(crate) fn reassess_ties(&mut self, partition: PartitionId) -> f64 {
        if let Some(stale) = &mut self.side_constraints.stale {
            stale.push(partition);
            return 0.0;
        }
        self.ties_of(partition).map(|tie| self.reassess(tie)).sum()
    }

    fn ties_of(&self, partition: PartitionId) -> impl Iterator<Item = usize> + use<'a> {
        let groups = self.dense.problem.service_of(partition).groups.iter().map(|group| group.index());
        let first_child = self.side_constraints.groups.len();
        let children = self.side_constraints.entries.get(&partition).cloned().unwrap_or(0..0);
        groups.chain(children.map(move |index| first_child + index))
    }

    fn reassess(&mut self, tie: usize) -> f64 {
        let breach = match tie.checked_sub(self.side_constraints.groups.len()) {
            None => self.group_breach(GroupId::new(tie)),
            Some(index) => self.affinity_breach(self.side_constraints.children[index]),
        };
        self.side_constraints.violated.set(tie, breach > 0.0);
        self.work += 10;
        self.side_constraints.weights[tie]
            * (breach - std::mem::replace(&mut self.side_constraints.breaches[tie], breach))
    }

    fn group_breach(&self, id: GroupId) -> f64 {
        let (group, usage) = (&self.dense.problem.groups[id], &self.side_constraints.groups[id]);
        let over = |load: u64, most: Option<u64>| match most {
            Some(most) if load > most => 1.0 + (load - most) as f64 / load as f64 * 4.0,
            _ => 0.0,
        };
        let mut breach = 0.0;
        let spare = group.maximum_nodes.map_or(0, |most| usage.hosts.len().saturating_sub(most as usize));
        if spare > 0 {
            let mut sizes: SmallVec<[u32; 32]> = usage.hosts.values().map(|host| host.replicas).collect();
            sizes.select_nth_unstable(spare - 1);
            breach += f64::from(sizes[..spare].iter().sum::<u32>());
        }
        for (index, (limit, &(total, newcomers))) in group.metrics.iter().zip(&usage.totals).enumerate() {
            if limit.node_capacity.is_some() {
                breach += usage.hosts.values().map(|host| over(host.loads[index], limit.node_capacity)).sum::<f64>();
            }
            breach += over(total, limit.total_capacity.filter(|_| newcomers > 0));
        }
        breach
    }

    fn affinity_breach(&self, (child, affinity): (PartitionId, Affinity)) -> f64 {
        if self.counts[child] == 0 || self.counts[affinity.parent] == 0 {
            return 0.0;
        }
        let strays =
            |inner, outer| self.placed(inner).filter(|&id| self.slot_on(outer, self.slots[id].node).is_none()).count();
        let mut breach = strays(child, affinity.parent);
        if affinity.child_may_exceed {
            breach = breach.min(strays(affinity.parent, child));
        }
        let leader = |partition| self.primary_of(partition).map(|id| self.slots[id].node);
        (breach + usize::from(affinity.aligned && leader(child) != leader(affinity.parent))) as f64
    }

    /// The parent and all children of the family that `partition` is in, each with whether its role is aligned.
    pub(crate) fn family(&self, partition: PartitionId) -> SmallVec<[(PartitionId, bool); 8]> {
        let Some(own) = self.side_constraints.entries.get(&partition) else { return SmallVec::new() };
        let parent = self.side_constraints.children[own.start].1.parent;
        let children = self.side_constraints.children[self.side_constraints.entries[&parent].clone()].iter();
        std::iter::once((parent, true)).chain(children.map(|(child, affinity)| (*child, affinity.aligned))).collect()
    }

    /// A replica that takes part in the breach of `tie`, more likely than not.
    pub(crate) fn culprit(&mut self, tie: usize) -> Option<SlotId> {
        let Some(index) = tie.checked_sub(self.side_constraints.groups.len()) else {
            let id = GroupId::new(tie);
            let limits = &self.dense.problem.groups[id].metrics;
            let hosts = &self.side_constraints.groups[id].hosts;
            let is_over = |host: &Host| {
                limits.iter().zip(&host.loads).any(|(limit, &load)| limit.node_capacity.is_some_and(|most| load > most))
            };
            let (&node, _) =
                hosts.iter().min_by_key(|(_, host)| (!is_over(host), host.replicas * self.rng.u32(16..64)))?;
            let is_member =
                |&slot: &u32| self.dense.problem.service_of(self.slots[slot as usize].partition).groups.contains(&id);
            let members: SmallVec<[u32; 16]> = self.residents[node].iter().copied().filter(is_member).collect();
            return pick(&members, &mut self.rng);
        };
        let (child, affinity) = self.side_constraints.children[index];
        let partition = if self.rng.u8(..3) == 0 { affinity.parent } else { child };
        let slots = self.slots_of(partition);
        Some(self.rng.usize(slots)).filter(|&id| self.slots[id].node != NOWHERE)
    }

    /// The nodes where a replica of `partition` would join the others of `tie`.
    pub(crate) fn company(&self, tie: usize, partition: PartitionId) -> SmallVec<[NodeId; 16]> {
        let Some(index) = tie.checked_sub(self.side_constraints.groups.len()) else {
            // The hosts worth keeping: those with most replicas of the group's other partitions.
            let own = |node: NodeId| u32::from(self.slot_on(partition, node).is_some());
            let mut hosts: SmallVec<[(u32, NodeId); 16]> = self.side_constraints.groups[tie]
                .hosts
                .iter()
                .map(|(&node, host)| (host.replicas - own(node), node))
                .collect();
            hosts.retain(|&mut (others, _)| others > 0);
            let most = self.dense.problem.groups[tie].maximum_nodes.map_or(usize::MAX, |most| most as usize);
            hosts.sort_unstable_by_key(|&(others, node)| {
                (std::cmp::Reverse(others), (node.0 ^ self.work as u32).wrapping_mul(0x9e37_79b9))
            });
            return hosts.into_iter().take(most).map(|(_, node)| node).collect();
        };
        let (child, affinity) = self.side_constraints.children[index];
        self.placed(if partition == child { affinity.parent } else { child }).map(|id| self.slots[id].node).collect()
    }

    /// The nodes of the parent of `partition`, or else the hosts of its group if that has a maximum.
    pub(crate) fn companions(&self, partition: PartitionId) -> Option<SmallVec<[NodeId; 16]>> {
        let (problem, service) = (self.dense.problem, self.dense.problem.service_of(partition));
        let parents =
            service.affinity.map(|affinity| self.placed(affinity.parent).map(|id| self.slots[id].node).collect());
        let capped = service.groups.iter().find(|&&group| problem.groups[group].maximum_nodes.is_some());
        parents.or_else(|| capped.map(|&group| self.side_constraints.groups[group].hosts.keys().copied().collect()))
    }

    /// Whether a group of `partition` has grown past its total capacity.
    pub(crate) fn outgrows_group(&self, partition: PartitionId) -> bool {
        let problem = self.dense.problem;
        let mut limits =
            problem.service_of(partition).groups.iter().flat_map(|&group| {
                problem.groups[group].metrics.iter().zip(&self.side_constraints.groups[group].totals)
            });
        limits
            .any(|(limit, &(total, newcomers))| newcomers > 0 && limit.total_capacity.is_some_and(|most| total > most))
    }

    /// A random move that may mend `tie`.
    pub(crate) fn propose_mending(&mut self, tie: usize) -> Option<Move> {
        let id = self.culprit(tie)?;
        let slot = self.slots[id];
        let company = self.company(tie, slot.partition);
        let candidate = match self.rng.u8(..8) {
            0 | 1 if tie >= self.side_constraints.groups.len() => Move::Promote(id),
            2 => Move::Shift(id, self.dense.sample_node(slot.partition, &mut self.rng)),

            _ => Move::Shift(id, *self.rng.choice(&company)?),
        };
        self.allows(candidate).then_some(candidate)
    }
}
