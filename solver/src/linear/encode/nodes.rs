//! What each node holds: rules `one-per-node` and `capacity`, and objectives `reserve`, `peak` and `nodes`.

use quorate_models::{Capacity, MetricId, NodeId, Objective, Problem, Rule};

use super::{Encoder, broken};
use crate::formulation::choices::{Choices, NodeChoices, load_of, total};
use crate::formulation::model::{Int, Origin, Sum};
use crate::linear::count::load_limit;
use crate::linear::halt::Halt;
use crate::rules::interface::Section;

/// One metric's load on one node.
#[derive(Default)]
pub(super) struct Load {
    pub(super) sum: Sum,
    /// No solution has more.
    pub(super) most: u64,
}

impl Encoder<'_> {
    pub(super) fn add_nodes(&mut self, all: &[Choices]) -> Result<(), Halt> {
        let problem = self.problem;
        let mut choices: Vec<Vec<NodeChoices>> = vec![Vec::new(); problem.nodes.len()];
        for own in all {
            own.by_node().for_each(|(node, here)| choices[node].push((own, here)));
        }
        self.add_couplings(Section::Loads, all)?;
        let mut is_balanced = vec![false; problem.metrics.len()];
        problem.balance.iter().for_each(|term| is_balanced[term.metric] = self.needs(Objective::Imbalance));
        let (mut loads, mut used_nodes) = (Vec::new(), Sum::default());
        for node in problem.node_ids() {
            self.poll()?;
            let used = self.add_one_per_node(node, &choices[node]);
            let load = |metric: MetricId| {
                if problem.nodes[node].capacities[metric].is_none() && !is_balanced[metric] {
                    return Load::default();
                }
                let surcharge = self.charges.remove(&(node, metric)).unwrap_or_default();
                self.add_capacity(node, metric, load_of(problem, &choices[node], metric) + surcharge, &used)
            };
            loads.push(problem.metric_ids().map(load).collect());
            used_nodes += used;
        }
        self.measure(Objective::Nodes, used_nodes);
        self.measure_reserve(&loads)?;
        self.measure_peak(&loads)?;
        self.measure_imbalance(&loads)
    }

    /// Returns a sum that is 1 if `node` holds a replica; a plain 1 where nothing counts nodes.
    fn add_one_per_node(&mut self, node: NodeId, choices: &[NodeChoices]) -> Sum {
        let used = if self.needs(Objective::Nodes) { self.model.integer(!choices.is_empty()) } else { Sum::from(1) };
        for &(own, here) in choices {
            self.model.at_most(broken(Rule::OnePerNode, own.id).node(node), total(here), used.clone() * own.per_node);
        }
        used
    }

    fn add_capacity(&mut self, node: NodeId, metric: MetricId, sum: Sum, used: &Sum) -> Load {
        let most = u64::try_from(self.model.range(&sum).1).unwrap_or(u64::MAX);
        let capacity = self.problem.nodes[node].capacities[metric];
        let limit = capacity.and_then(|capacity| load_limit(capacity, &self.goal.ceilings));
        let Some((limit, origin)) = limit.filter(|&(limit, _)| limit < most) else { return Load { sum, most } };
        let origin = match origin {
            Origin::Rule(violation) => violation.node(node).metric(metric).into(),
            ceiling => ceiling,
        };
        self.model.at_most(origin, &sum, used.clone() * limit);
        Load { sum, most: limit }
    }

    fn measure_reserve(&mut self, loads: &[Vec<Load>]) -> Result<(), Halt> {
        if !self.needs(Objective::Reserve) {
            return Ok(());
        }
        let mut reserve = Sum::default();
        for (capacity, load) in limited(self.problem, loads).filter(|(capacity, load)| load.most > capacity.normal) {
            self.poll()?;
            let part = self.model.integer(capacity.reserve(load.most));
            let excess = load.sum.clone() - Int::from(capacity.normal);
            self.model.at_most(Objective::Reserve, excess * 1000, part.clone() * capacity.declared.max(1));
            reserve += part;
        }
        self.measure(Objective::Reserve, reserve);
        Ok(())
    }

    /// A ceiling on `peak` needs nothing here: it has lowered the nodes' limits.
    fn measure_peak(&mut self, loads: &[Vec<Load>]) -> Result<(), Halt> {
        if !self.minimises(Objective::Peak) {
            return Ok(());
        }
        let highest = limited(self.problem, loads).map(|(capacity, load)| capacity.utilisation(load.most)).max();
        let peak = self.model.integer(highest.unwrap_or(0));
        for (capacity, load) in limited(self.problem, loads) {
            self.poll()?;
            self.model.at_most(Objective::Peak, load.sum.clone() * 1000, peak.clone() * capacity.declared.max(1));
        }
        self.measure(Objective::Peak, peak);
        Ok(())
    }
}

/// Each load that has a capacity, with it.
fn limited<'a>(problem: &'a Problem, loads: &'a [Vec<Load>]) -> impl Iterator<Item = (Capacity, &'a Load)> {
    let pairs = problem.nodes.iter().zip(loads).flat_map(|(node, loads)| node.capacities.iter().zip(loads));
    pairs.filter_map(|(&capacity, load)| Some((capacity?, load)))
}
