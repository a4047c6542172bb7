//! The checker. Every layout passes through it on its way out, so it stays short and plain.

mod partition;
mod violation;

pub use partition::{check_affinity, check_partition};
pub use violation::{Rule, Violation};

use crate::{Cost, GroupId, Layout, NodeLoads, Objective, Problem, Values};

/// What the checker finds in a layout.
#[derive(Clone, Debug)]
pub struct Report {
    /// The rules that it breaks; none if it is legal.
    pub violations: Vec<Violation>,
    /// The value of every objective.
    pub values: Values,
    /// The load on every node.
    pub loads: NodeLoads,
}

impl Report {
    /// Also holds the layout to rule `budget`, if there is one.
    pub fn within(mut self, budget: Option<Cost>) -> Self {
        let spent = self.values[Objective::MoveCost];
        if let Some(budget) = budget.filter(|budget| spent > budget.0) {
            self.violations.push(Violation::new(Rule::Budget).amounts(spent, budget.0));
        }
        self
    }
}

/// Judges `layout` by every rule of `problem`.
///
/// # Panics
/// If the layout belongs to another problem: it must have one placement for each partition, on known nodes.
pub fn check(problem: &Problem, layout: &Layout) -> Report {
    assert_eq!(layout.placements.len(), problem.partitions.len(), "the layout belongs to another problem");
    let mut violations = Vec::new();
    for (partition, placement) in problem.partition_ids().zip(&layout.placements) {
        check_partition(problem, partition, placement, &mut violations);
        if let Some(affinity) = problem.service_of(partition).affinity {
            violations.extend(check_affinity(affinity, partition, placement, &layout.placements[affinity.parent]));
        }
    }
    let loads = NodeLoads::new(problem, layout);
    check_capacities(problem, &loads, &mut violations);
    check_groups(problem, layout, &loads, &mut violations);
    Report { violations, values: Values::measure(problem, layout, &loads), loads }
}

fn check_capacities(problem: &Problem, loads: &NodeLoads, violations: &mut Vec<Violation>) {
    for node in problem.node_ids() {
        for (metric, &load) in problem.metric_ids().zip(loads.on(node)) {
            let total = problem.nodes[node].capacities[metric].and_then(|capacity| capacity.total);
            if let Some(total) = total.filter(|&total| load > total) {
                violations.push(Violation::new(Rule::Capacity).node(node).metric(metric).amounts(load, total));
            }
        }
    }
}

fn check_groups(problem: &Problem, layout: &Layout, loads: &NodeLoads, violations: &mut Vec<Violation>) {
    let mut grows: Vec<Vec<bool>> = problem.groups.iter().map(|group| vec![false; group.metrics.len()]).collect();
    for (partition, placement) in problem.partitions.iter().zip(&layout.placements) {
        for &group in &problem.services[partition.service].groups {
            for &new in placement.iter().filter(|replica| replica.origin.is_none()) {
                for (grown, limit) in grows[group].iter_mut().zip(&problem.groups[group].metrics) {
                    *grown |= problem.load(partition.load_of(new))[limit.metric] > 0;
                }
            }
        }
    }
    for (id, group) in (0..).map(GroupId).zip(&problem.groups) {
        let broken = |rule| Violation::new(rule).group(id);
        let hosts = loads.hosted.range((id, crate::NodeId(0))..).take_while(|((group, _), _)| *group == id);
        let used = hosts.clone().count() as u64;
        if let Some(most) = group.maximum_nodes.filter(|&most| used > most.into()) {
            violations.push(broken(Rule::MaximumNodes).amounts(used, most.into()));
        }
        for (index, limit) in group.metrics.iter().enumerate() {
            let over = |load, most| broken(Rule::ApplicationCapacity).metric(limit.metric).amounts(load, most);
            for (&(_, node), sums) in hosts.clone() {
                if let Some(most) = limit.node_capacity.filter(|&most| sums[index] > most) {
                    violations.push(over(sums[index], most).node(node));
                }
            }
            let total: u64 = hosts.clone().map(|(_, sums)| sums[index]).sum();
            if let Some(most) = limit.total_capacity.filter(|&most| grows[id][index] && total > most) {
                violations.push(over(total, most));
            }
        }
    }
}
