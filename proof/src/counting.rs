//! Counting: a weighted sum of what must land on sets of nodes, against what the nodes in use can supply.
//!
//! This is the one place where load is held against capacity. The solver, its explanations and the verifier all use it.

use std::cell::OnceCell;
use std::sync::Arc;

use quorate_models::{LoadCost, MetricId, NodeId, NodeSet, Objective, Total};

use super::demand::{Demand, Demands, sum_of_largest};
use super::{EmptyingCosts, Need, Scope, Stop};

/// A [`Need`], with its demand worked out.
#[derive(Clone)]
pub struct Requirement {
    /// The nodes, and what lands on them.
    pub demand: Arc<Demand>,
    /// What they must supply.
    pub resource: Resource,
    /// Its weight in the sum of all requirements.
    pub weight: u64,
}

/// Something that a node supplies only while it is in use.
#[derive(Clone)]
pub enum Resource {
    /// Room for the load of a metric.
    Load(MetricId),
    /// Being a node in use.
    Hosts,
    /// Sparing its replicas their moves. This is how a ceiling on moves becomes a priced row.
    Stays(Objective, Arc<EmptyingCosts>),
}

impl Requirement {
    /// How much the nodes in use supply, at least, in a layout within `scope`.
    pub fn amount(&self, scope: &Scope) -> u64 {
        let Demand { nodes, loads, hosts, .. } = &*self.demand;
        match &self.resource {
            Resource::Load(metric) => loads[*metric],
            Resource::Hosts if scope.ceilings.ceiling(Objective::Nodes).is_none() => *hosts,
            // Nodes are whole, so each set rounds up on its own.
            Resource::Hosts => scope.problem.fewest_hosts(nodes, loads, &scope.ceilings).max(*hosts),
            Resource::Stays(objective, costs) => {
                let all = nodes.ones().map(|node| costs.by_node[node]).sum::<u64>() + costs.forced;
                all.saturating_sub(scope.ceilings[*objective])
            }
        }
    }

    /// What each of its nodes supplies while it is in use. More than the whole `amount` is of no use.
    pub fn supplies(&self, scope: &Scope, amount: u64) -> impl Iterator<Item = (NodeId, u64)> {
        self.demand.nodes.ones().map(NodeId::new).map(move |node| {
            let supply = match &self.resource {
                Resource::Load(metric) => scope.limit(node, *metric),
                Resource::Hosts => 1,
                Resource::Stays(_, costs) => costs.by_node[node],
            };
            (node, supply.min(amount))
        })
    }

    /// It as a certificate states it.
    pub fn to_need(&self) -> Need {
        let (metric, stays) = match &self.resource {
            Resource::Load(metric) => (Some(metric.0), None),
            Resource::Hosts => (None, None),
            Resource::Stays(objective, _) => (None, Some(objective.name().into())),
        };
        let nodes = self.demand.nodes.ones().map(|node| node as u32).collect();
        Need { nodes, metric, stays, weight: self.weight, certain: self.demand.is_certain }
    }
}

/// Whether no layout within `scope` meets `requirements`.
pub fn are_unmet(scope: &Scope, requirements: &[Requirement]) -> bool {
    let mut sum = WeightedSum::new(scope);
    requirements.iter().for_each(|requirement| sum.add(requirement));
    sum.falls_short()
}

/// A weighted sum of requirements, which is a requirement too. Its size does not grow with their number.
struct WeightedSum<'a> {
    scope: &'a Scope<'a>,
    amount: u128,
    /// What each node supplies while it is in use.
    supplies: Vec<u128>,
    /// For each summed cost on load that has a ceiling: that ceiling, and what the dearest demand on each metric costs.
    costs: Vec<(LoadCost, u64, Vec<u64>)>,
}

impl<'a> WeightedSum<'a> {
    fn new(scope: &'a Scope<'a>) -> Self {
        let (problem, summed) = (scope.problem, Objective::on_load().filter(|(_, cost)| cost.total == Total::Sum));
        let limited =
            |(objective, cost)| Some((cost, scope.ceilings.ceiling(objective)?, vec![0; problem.metrics.len()]));
        Self { scope, amount: 0, supplies: vec![0; problem.nodes.len()], costs: summed.filter_map(limited).collect() }
    }

    fn add(&mut self, requirement: &Requirement) {
        let (weight, amount) = (u128::from(requirement.weight), requirement.amount(self.scope));
        self.amount = self.amount.saturating_add(weight * u128::from(amount));
        for (node, supply) in requirement.supplies(self.scope, amount) {
            self.supplies[node] = self.supplies[node].saturating_add(weight * u128::from(supply));
        }
        let Resource::Load(metric) = requirement.resource else { return };
        for (cost, _, dearest) in &mut self.costs {
            dearest[metric] = requirement.demand.least_cost(self.scope.problem, metric, *cost).max(dearest[metric]);
        }
    }

    /// Whether even the nodes that supply most fall short, or the load that must land costs more than a ceiling allows.
    fn falls_short(self) -> bool {
        let supply = sum_of_largest(self.supplies, self.scope.ceilings[Objective::Nodes], 0, u128::saturating_add);
        let passes =
            |(_, ceiling, dearest): (_, u64, Vec<u64>)| dearest.into_iter().fold(0, u64::saturating_add) > ceiling;
        supply < self.amount || self.costs.into_iter().any(passes)
    }
}

/// Whether no layout within `scope` meets `needs`; `None` if they do not fit the problem.
pub(super) fn refutes(scope: &Scope, needs: &[Need], stop: Stop) -> Option<bool> {
    let (problem, both) = (scope.problem, [OnceCell::new(), OnceCell::new()]);
    let work_out = |need: &Need| {
        let resource = match (need.metric.map(MetricId), &need.stays) {
            (Some(metric), None) => (metric.index() < problem.metrics.len()).then_some(Resource::Load(metric))?,
            (None, None) => Resource::Hosts,
            (None, Some(name)) => {
                let (objective, rates) = Objective::on_moves().find(|(objective, _)| objective.name() == name)?;
                Resource::Stays(objective, Arc::new(EmptyingCosts::new(problem, rates, &scope.ceilings)))
            }
            (Some(_), Some(_)) => return None,
        };
        (!stop() && need.nodes.iter().all(|&node| (node as usize) < problem.nodes.len())).then_some(())?;
        let mut nodes = NodeSet::with_capacity(problem.nodes.len());
        nodes.extend(need.nodes.iter().map(|&node| node as usize));
        let demands = both[usize::from(need.certain)].get_or_init(|| Demands::new(scope, need.certain));
        Some(Requirement { demand: Arc::new(demands.on(scope, nodes, stop)?), resource, weight: need.weight })
    };
    let mut sum = WeightedSum::new(scope);
    for need in needs {
        sum.add(&work_out(need)?);
    }
    Some(sum.falls_short())
}
