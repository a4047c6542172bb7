//! Application groups and shared packages: rules `maximum-nodes` and `application-capacity`, and what a group charges
//! each node that hosts it for its package and its reservation.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quorate_models::{
    Coupling, CouplingId, GroupId, GroupMembers, GroupMetric, LoadId, MetricId, NodeId, PartitionId, Problem,
    Rule as RuleName, Violation,
};
use quorate_proof::Row;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::interface::{BoundRow, Nodes, Rule, Section, Tracker};
use crate::dense::slots::{NOWHERE, Slot, SlotId, SlotView};
use crate::formulation::choices::{NodeChoices, Source, load_of, total};
use crate::formulation::model::{Int, Model, Origin, Sum};
use crate::formulation::writer::{RowWriter, Stopped};
use crate::parameters::side_constraints::{GROUP_OVERLOAD_SLOPE, HOST_SIZE_NOISE};

impl Rule for GroupMembers {
    fn write_rows(&self, writer: &mut RowWriter) -> Result<(), Stopped> {
        let (problem, group) = (writer.problem, &writer.problem.groups[self.id]);
        let mut by_node: BTreeMap<NodeId, Vec<NodeChoices>> = BTreeMap::new();
        for own in self.partitions.iter().map(|member| &writer.choices[member.index()]) {
            own.by_node().for_each(|(node, here)| by_node.entry(node).or_default().push((own, here)));
        }
        let mut hosts = Sum::default();
        for (&node, members) in &by_node {
            writer.poll()?;
            let is_host = define_host(writer.model, members);
            for limit in &group.metrics {
                let load = load_of(problem, members, limit.metric);
                if let Some(most) = group.node_limit(limit, node) {
                    let spare = writer.model.range(&load).1 - Int::from(most);
                    let slack = writer.load_slack(RuleName::ApplicationCapacity, spare, most);
                    writer.model.at_most(
                        over_capacity(self.id, limit).node(node),
                        &load,
                        is_host.clone() * most + slack,
                    );
                }
                let charge = is_host.clone() * limit.shared + define_unused_reservation(writer, limit, load, &is_host);
                writer.charge(node, limit.metric, charge);
            }
            hosts += is_host;
        }
        if let Some(most) = group.maximum_nodes {
            let slack = writer.slack(RuleName::MaximumNodes, by_node.len() as Int - Int::from(most));
            writer.model.at_most(Violation::new(RuleName::MaximumNodes).group(self.id), hosts, slack + Int::from(most));
        }
        let everywhere: Vec<NodeChoices> = by_node.into_values().flatten().collect();
        group.metrics.iter().for_each(|limit| write_total_capacity(writer, self.id, limit, &everywhere));
        Ok(())
    }

    /// Two rows define whether the node is a host, and one for each metric limits or charges the load there.
    fn terms_per_variable(&self, metrics: usize) -> usize {
        2 + metrics
    }

    fn repair_cost(&self, problem: &Problem) -> u64 {
        self.partitions.iter().map(|&member| problem.partitions[member].cheapest_move().0).min().unwrap_or(0)
    }

    fn is_node_local(&self, problem: &Problem) -> bool {
        let group = &problem.groups[self.id];
        group.maximum_nodes.is_none() && group.metrics.iter().all(|limit| limit.shared == 0 && limit.reservation == 0)
    }

    fn section(&self) -> Section {
        Section::Loads
    }

    /// With a maximum of nodes, at most the replicas on that many of the group's fullest hosts stay where they are.
    fn add_bound_rows(&self, problem: &Problem, rows: &mut Vec<BoundRow>) {
        let Some(most) = problem.groups[self.id].maximum_nodes.map(|most| most as usize) else { return };
        let mut hosts: FxHashMap<NodeId, u32> = FxHashMap::default();
        for &id in &self.partitions {
            let homes = problem.partitions[id].running.iter().map(|running| running.node);
            homes.filter(|&node| problem.may_stay(id, node)).for_each(|node| *hosts.entry(node).or_default() += 1);
        }
        if hosts.len() > most {
            let mut sizes: Vec<u32> = hosts.into_values().collect();
            sizes.sort_unstable_by_key(|&size| Reverse(size));
            let kept: u32 = self.partitions.iter().map(|&id| problem.partitions[id].kept).sum();
            let limit = -i64::from(kept.saturating_sub(sizes[..most].iter().sum()));
            rows.push(BoundRow { partitions: self.partitions.clone(), row: Row::GroupMoves(self.id.0), limit });
        }
    }
}

/// Returns a variable that is 1 exactly if one of `members` has a replica on their node.
fn define_host(model: &mut Model, members: &[NodeChoices]) -> Sum {
    let (is_host, mut replicas) = (model.integer(1), Sum::default());
    for &(own, here) in members {
        model.at_most(Origin::Definition, total(here), is_host.clone() * own.per_node);
        replicas += total(here);
    }
    model.at_most(Origin::Definition, &is_host, replicas);
    is_host
}

/// Returns a sum that is at least the part of a host's reservation that the group's `load` there leaves unused.
fn define_unused_reservation(writer: &mut RowWriter, limit: &GroupMetric, load: Sum, is_host: &Sum) -> Sum {
    if limit.reservation == 0 {
        return Sum::default();
    }
    let model = &mut *writer.model;
    let most = model.range(&load).1;
    let (unused, shortfall) = (model.integer(limit.reservation), is_host.clone() * limit.reservation - load);
    model.at_most(Origin::Definition, &shortfall, &unused);
    if writer.needs_exact_charges {
        let is_short = model.integer(1);
        model.at_most(Origin::Definition, &unused, shortfall + is_short.negated() * most);
        model.at_most(Origin::Definition, &unused, is_short * limit.reservation);
    }
    unused
}

/// The total capacity binds only if a new replica has some load of its metric.
fn write_total_capacity(writer: &mut RowWriter, id: GroupId, limit: &GroupMetric, members: &[NodeChoices]) {
    let Some(capacity) = limit.total_capacity else { return };
    let (problem, load) = (writer.problem, load_of(writer.problem, members, limit.metric));
    let spare = (writer.model.range(&load).1 - Int::from(capacity)).max(0);
    let allowed = writer.load_slack(RuleName::ApplicationCapacity, spare, capacity) + Int::from(capacity);
    let model = &mut *writer.model;
    let grows = model.integer(1);
    for choice in members.iter().flat_map(|&(_, here)| here) {
        if choice.source == Source::New && problem.load(choice.load)[limit.metric] > 0 {
            let most = model.uppers[choice.var.0];
            model.at_most(Origin::Definition, choice.var, grows.clone() * most);
        }
    }
    model.at_most(over_capacity(id, limit), load, grows.negated() * spare + allowed);
}

fn over_capacity(id: GroupId, limit: &GroupMetric) -> Violation {
    Violation::new(RuleName::ApplicationCapacity).group(id).metric(limit.metric)
}

/// What each group has on each node, and in all.
#[derive(Clone)]
pub(super) struct GroupTracker {
    groups: Vec<Usage>,
}

#[derive(Clone)]
struct Usage {
    coupling: CouplingId,
    hosts: FxHashMap<NodeId, Host>,
    /// One entry for each of the group's metrics.
    totals: Vec<Total>,
}

#[derive(Clone)]
struct Host {
    replicas: u32,
    /// One entry for each of the group's metrics.
    loads: SmallVec<[u64; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Total {
    load: u64,
    /// The new replicas that have some of this load.
    new_replicas: u64,
}

impl Total {
    /// The total capacity, if it binds.
    fn capacity(&self, limit: &GroupMetric) -> Option<u64> {
        limit.total_capacity.filter(|_| self.new_replicas > 0)
    }
}

impl Tracker for GroupTracker {
    type Coupling = GroupMembers;

    fn new(problem: &Problem) -> Self {
        let usage = |(coupling, data): (CouplingId, &Coupling)| {
            let Coupling::Group(group) = data else { return None };
            let totals = vec![Total::default(); problem.groups[group.id].metrics.len()];
            Some(Usage { coupling, hosts: FxHashMap::default(), totals })
        };
        Self { groups: (0..).map(CouplingId).zip(problem.couplings()).filter_map(usage).collect() }
    }

    fn record(&mut self, layout: SlotView, slot: &Slot, enters: bool, mut charge: impl FnMut(MetricId, f64)) {
        let problem = layout.problem;
        let adjust = |sum: u64, amount: u64| if enters { sum + amount } else { sum - amount };
        for &group in &problem.service_of(slot.partition).groups {
            let (limits, Usage { hosts, totals, .. }) = (&problem.groups[group].metrics, &mut self.groups[group]);
            let host =
                hosts.entry(slot.node).or_insert_with(|| Host { replicas: 0, loads: smallvec![0; limits.len()] });
            let before = host.replicas;
            host.replicas = adjust(before.into(), 1) as u32;
            for ((limit, load), total) in limits.iter().zip(&mut host.loads).zip(totals) {
                let surcharge =
                    |replicas: u32, load: u64| if replicas > 0 { limit.surcharge(load) as f64 } else { 0.0 };
                let amount = u64::from(problem.load(slot.load())[limit.metric]);
                charge(limit.metric, surcharge(host.replicas, adjust(*load, amount)) - surcharge(before, *load));
                *load = adjust(*load, amount);
                total.load = adjust(total.load, amount);
                total.new_replicas = adjust(total.new_replicas, u64::from(slot.home == NOWHERE && amount > 0));
            }
            if host.replicas == 0 {
                hosts.remove(&slot.node);
            }
        }
    }

    fn list_affected(&mut self, problem: &Problem, partition: PartitionId, affected: &mut Vec<CouplingId>) {
        affected.extend(problem.service_of(partition).groups.iter().map(|&group| self.groups[group].coupling));
    }

    /// Counts the replicas on the smallest hosts beyond the maximum, and at least one for each capacity that is passed.
    fn violation(&self, layout: SlotView, _: CouplingId, members: &GroupMembers) -> f64 {
        let (group, usage) = (&layout.problem.groups[members.id], &self.groups[members.id]);
        let overload = |load: u64, capacity: Option<u64>| match capacity {
            Some(most) if load > most => 1.0 + (load - most) as f64 / load as f64 * GROUP_OVERLOAD_SLOPE,
            _ => 0.0,
        };
        let mut violation = 0.0;
        let surplus = group.maximum_nodes.map_or(0, |most| usage.hosts.len().saturating_sub(most as usize));
        if surplus > 0 {
            let mut sizes: SmallVec<[u32; 32]> = usage.hosts.values().map(|host| host.replicas).collect();
            sizes.select_nth_unstable(surplus - 1);
            violation += f64::from(sizes[..surplus].iter().sum::<u32>());
        }
        for (index, (limit, total)) in group.metrics.iter().zip(&usage.totals).enumerate() {
            if limit.node_capacity.is_some() {
                let overloads =
                    usage.hosts.iter().map(|(&node, host)| overload(host.loads[index], group.node_limit(limit, node)));
                violation += overloads.sum::<f64>();
            }
            violation += overload(total.load, total.capacity(limit));
        }
        violation
    }

    /// A group objects where the replica would take it past its capacity for one node.
    fn objects(&self, layout: SlotView, partition: PartitionId, load: LoadId, node: NodeId) -> bool {
        let problem = layout.problem;
        problem.service_of(partition).groups.iter().any(|&group| {
            problem.groups[group].metrics.iter().enumerate().any(|(index, limit)| {
                let held = || self.groups[group].hosts.get(&node).map_or(0, |host| host.loads[index]);
                problem.groups[group]
                    .node_limit(limit, node)
                    .is_some_and(|most| held() + u64::from(problem.load(load)[limit.metric]) > most)
            })
        })
    }

    /// Takes a replica from a host that is over its capacity, or else from a small host.
    fn culprit(
        &self,
        layout: SlotView,
        _: CouplingId,
        group: &GroupMembers,
        rng: &mut fastrand::Rng,
    ) -> Option<SlotId> {
        let own = &layout.problem.groups[group.id];
        let is_over = |node: NodeId, host: &Host| {
            own.metrics
                .iter()
                .zip(&host.loads)
                .any(|(limit, &load)| own.node_limit(limit, node).is_some_and(|most| load > most))
        };
        let hosts = self.groups[group.id].hosts.iter();
        let (node, _) =
            hosts.min_by_key(|&(&node, host)| (!is_over(node, host), host.replicas * rng.u32(HOST_SIZE_NOISE)))?;
        let is_member = |&id: &SlotId| layout.problem.service_of(layout.slots[id].partition).groups.contains(&group.id);
        let residents = layout.residents[node.index()].iter().map(|&id| id as SlotId);
        rng.choice(residents.filter(is_member).collect::<SmallVec<[_; 16]>>())
    }

    /// The hosts that are worth keeping are those with most replicas of the group's other partitions.
    fn repair_nodes(&self, layout: SlotView, group: &GroupMembers, partition: PartitionId, salt: u32) -> Option<Nodes> {
        /// The multiplier of Fibonacci hashing, which shuffles hosts of one size.
        const SCRAMBLE: u32 = 0x9e37_79b9;
        let own = |node: NodeId| u32::from(layout.slot_on(partition, node).is_some());
        let hosts = self.groups[group.id].hosts.iter().map(|(&node, host)| (host.replicas - own(node), node));
        let mut hosts: SmallVec<[(u32, NodeId); 16]> = hosts.filter(|&(others, _)| others > 0).collect();
        hosts.sort_unstable_by_key(|&(others, node)| (Reverse(others), (node.0 ^ salt).wrapping_mul(SCRAMBLE)));
        let most = layout.problem.groups[group.id].maximum_nodes.map_or(usize::MAX, |most| most as usize);
        Some(hosts.into_iter().take(most).map(|(_, node)| node).collect())
    }

    /// A group with a maximum of nodes prefers those that host it already.
    fn preferred_nodes(&self, layout: SlotView, partition: PartitionId) -> Option<Nodes> {
        let mut groups = layout.problem.service_of(partition).groups.iter();
        let &capped = groups.find(|&&group| layout.problem.groups[group].maximum_nodes.is_some())?;
        Some(self.groups[capped].hosts.keys().copied().collect())
    }

    fn is_oversized(&self, problem: &Problem, partition: PartitionId) -> bool {
        let groups = problem.service_of(partition).groups.iter();
        let mut totals = groups.flat_map(|&group| problem.groups[group].metrics.iter().zip(&self.groups[group].totals));
        totals.any(|(limit, total)| total.capacity(limit).is_some_and(|most| total.load > most))
    }
}
