//! What the checker would say of a layout if one partition's placement changed, without a pass over the others.

use std::collections::BTreeMap;

use quorate_models::{
    AffinityPair, Cost, Form, GroupId, GroupMembers, Layout, NodeId, NodeLoads, Objective, PartitionId, Placement,
    Problem, Replica, Residents, Rule, Values, Violation, check, check_partition, open_ceilings,
};

pub(super) struct Judge<'a> {
    problem: &'a Problem,
    layout: &'a Layout,
    id: PartitionId,
    ceilings: Values,
    /// The pairs in which the partition is the child or the parent.
    affinities: Vec<&'a AffinityPair>,
    residents: Residents<'a>,
    /// The loads and the objectives of the other partitions.
    others: NodeLoads,
    spent: Values,
    groups: Vec<GroupShare>,
}

/// What the other partitions have of one of the partition's groups.
struct GroupShare {
    id: GroupId,
    hosts: u64,
    /// For each of the group's metrics: their load, and whether a new replica has any of it.
    totals: Vec<(u64, bool)>,
}

impl GroupShare {
    /// `layout` and its `loads` lack the partition that is judged.
    fn new(problem: &Problem, members: &GroupMembers, layout: &Layout, loads: &NodeLoads) -> Self {
        let limits = &problem.groups[members.id].metrics;
        let mut totals = vec![(0, false); limits.len()];
        for &member in &members.partitions {
            for &replica in &layout.placements[member] {
                let load = problem.load(problem.partitions[member].load_of(replica));
                for ((total, grows), amount) in totals.iter_mut().zip(limits.iter().map(|own| load[own.metric])) {
                    *total += u64::from(amount);
                    *grows |= replica.origin.is_none() && amount > 0;
                }
            }
        }
        let hosts = loads.hosted.keys().filter(|&&(group, _)| group == members.id).count() as u64;
        Self { id: members.id, hosts, totals }
    }
}

impl<'a> Judge<'a> {
    pub(super) fn new(problem: &'a Problem, layout: &'a Layout, id: PartitionId, budget: Option<Cost>) -> Self {
        let mut without = layout.clone();
        without.placements[id].clear();
        let report = check(problem, &without);
        let (mut affinities, mut groups) = (Vec::new(), Vec::new());
        for &coupling in problem.couplings_of(id) {
            match problem.couplings()[coupling].form() {
                Form::Affinity(pair) => affinities.push(pair),
                Form::Group(members) => groups.push(GroupShare::new(problem, members, &without, &report.loads)),
                // The residents and the problem judge these themselves.
                Form::Sharing(_) | Form::Domains(_) | Form::Arrivals(_) => {}
            }
        }
        let (residents, spent) = (Residents::new(problem, &without), report.values);
        let ceilings = open_ceilings(problem, budget);
        Self { problem, layout, id, ceilings, affinities, residents, spent, others: report.loads, groups }
    }

    pub(super) fn cost(&self, placement: &Placement) -> u64 {
        placement.iter().map(|&replica| self.problem.replica_cost(self.id, replica).0).sum()
    }

    /// The partition's own breaches with `placement`, and the shared limits that it passes by more than it does now.
    pub(super) fn violations(&self, placement: &Placement) -> Vec<Violation> {
        let (problem, now, mut violations) = (self.problem, &self.layout.placements[self.id], Vec::new());
        check_partition(problem, self.id, placement, &mut violations);
        let of = |other: PartitionId| if other == self.id { placement } else { &self.layout.placements[other] };
        violations.extend(self.affinities.iter().filter_map(|pair| pair.check(of)));
        let mut shared = self.shared_breaches(placement);
        if !shared.is_empty() {
            let known = self.shared_breaches(now);
            shared.retain(|new| !known.iter().any(|old| old.subject() == new.subject() && old.amounts >= new.amounts));
        }
        violations.extend(shared);
        violations.retain(|violation| !problem.leniency.soft.contains(violation.rule));
        violations
    }

    /// The breaches of the limits that the partition shares with others: on its nodes, in its couplings, and the ceilings.
    fn shared_breaches(&self, placement: &Placement) -> Vec<Violation> {
        let (problem, mut breaches) = (self.problem, self.residents.breaches_with(self.id, placement));
        let of = |other: PartitionId| &if other == self.id { placement } else { &self.layout.placements[other] }[..];
        problem
            .couplings_of(self.id)
            .iter()
            .for_each(|&coupling| problem.check_placements(coupling, of, &mut breaches));
        let load_of = |replica: Replica| problem.load(problem.partitions[self.id].load_of(replica));
        let mut own = BTreeMap::<NodeId, Vec<u64>>::new();
        for &replica in placement {
            let sums = own.entry(replica.node).or_insert_with(|| vec![0; problem.metrics.len()]);
            sums.iter_mut().zip(load_of(replica)).for_each(|(sum, &amount)| *sum += u64::from(amount));
        }
        let mut hold = |breach: Violation, found: u64, limit: Option<u64>| {
            breaches.extend(limit.filter(|&limit| found > limit).map(|limit| breach.amounts(found, limit)));
        };
        for (&node, sums) in &own {
            let mut loads: Vec<u64> =
                self.others.on(node).iter().zip(sums).map(|(theirs, ours)| theirs + ours).collect();
            for share in &self.groups {
                let hosted = self.others.hosted.get(&(share.id, node));
                for (index, limit) in problem.groups[share.id].metrics.iter().enumerate() {
                    let (theirs, metric) = (hosted.map(|sums| sums[index]), limit.metric);
                    let all = theirs.unwrap_or(0) + sums[metric];
                    loads[metric] =
                        loads[metric] + limit.surcharge(all) - theirs.map_or(0, |load| limit.surcharge(load));
                    let breach = Violation::new(Rule::ApplicationCapacity).group(share.id).metric(metric).node(node);
                    hold(breach, all, problem.groups[share.id].node_limit(limit, node));
                }
            }
            for (metric, load) in problem.metric_ids().zip(loads) {
                let limit = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
                hold(Violation::new(Rule::Capacity).node(node).metric(metric), load, limit);
                let used = problem.nodes[node].capacities[metric].map_or(0, |capacity| capacity.utilisation(load));
                let breach = Violation::above_ceiling(Objective::Peak).node(node).metric(metric);
                hold(breach, used, self.ceilings.ceiling(Objective::Peak));
            }
        }
        for share in &self.groups {
            let (group, breach) = (&problem.groups[share.id], |rule| Violation::new(rule).group(share.id));
            let hosts = own.keys().filter(|&&node| !self.others.hosted.contains_key(&(share.id, node))).count() as u64;
            hold(breach(Rule::MaximumNodes), share.hosts + hosts, group.maximum_nodes.map(Into::into));
            for (limit, &(theirs, grows)) in group.metrics.iter().zip(&share.totals) {
                let grows =
                    grows || placement.iter().any(|&one| one.origin.is_none() && load_of(one)[limit.metric] > 0);
                let total = theirs + own.values().map(|sums| sums[limit.metric]).sum::<u64>();
                hold(
                    breach(Rule::ApplicationCapacity).metric(limit.metric),
                    total,
                    limit.total_capacity.filter(|_| grows),
                );
            }
        }
        for (objective, rates) in Objective::on_moves() {
            let spent = self.spent[objective] + rates.cost(problem, self.id, placement);
            hold(Violation::above_ceiling(objective), spent, self.ceilings.ceiling(objective));
        }
        breaches
    }
}
