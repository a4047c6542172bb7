//! What each node holds: rules `one-per-node` and `capacity`, and the loads that objectives are measured on.

use quorate_models::{BalanceTerm, CostModel, MetricId, NodeId, Rule};

use super::{Encoder, broken};
use crate::formulation::choices::{Choices, NodeChoices, load_of, total};
use crate::formulation::model::{Origin, Sum};
use crate::formulation::writer::Load;
use crate::linear::count::load_limit;
use crate::linear::halt::Halt;
use crate::objectives::Layer;
use crate::rules::interface::Section;

impl Encoder<'_> {
    pub(super) fn add_nodes(&mut self, all: &[Choices]) -> Result<(), Halt> {
        let problem = self.problem;
        let mut choices: Vec<Vec<NodeChoices>> = vec![Vec::new(); problem.nodes.len()];
        for own in all {
            own.by_node().for_each(|(node, here)| choices[node].push((own, here)));
        }
        self.add_couplings(Section::Loads, all)?;
        let needs_bands = self.needs_any(|model| matches!(model, CostModel::Bands));
        let is_measured = Vec::from_iter(problem.metric_ids().map(|metric| {
            (needs_bands && problem.balance.get(metric.index()).is_some_and(BalanceTerm::counts))
                || self.needed_sum().is_some_and(|function| function.weighs(metric))
        }));
        let (mut loads, mut used_nodes) = (Vec::new(), Sum::default());
        for node in problem.node_ids() {
            self.poll()?;
            let used = self.add_one_per_node(node, &choices[node]);
            let load = |metric: MetricId| {
                if problem.nodes[node].capacities[metric].is_none() && !is_measured[metric] {
                    return Load::default();
                }
                let surcharge = self.charges.remove(&(node, metric)).unwrap_or_default();
                self.add_capacity(node, metric, load_of(problem, &choices[node], metric) + surcharge, &used)
            };
            loads.push(problem.metric_ids().map(load).collect());
            used_nodes += used;
        }
        self.add_objectives(Layer::Nodes(&used_nodes))?;
        self.add_objectives(Layer::Loads(&loads, &choices))?;
        self.add_objectives(Layer::Whole(all, &used_nodes, &loads))?;
        Ok(self.add_breach(all, &loads)?)
    }

    /// Returns a sum that is 1 if `node` holds a replica; a plain 1 where nothing counts nodes.
    fn add_one_per_node(&mut self, node: NodeId, choices: &[NodeChoices]) -> Sum {
        let counts_nodes = self.needs_any(|model| matches!(model, CostModel::Nodes))
            || self.needed_sum().is_some_and(|function| function.per_node > 0);
        let used = if counts_nodes { self.model.integer(!choices.is_empty()) } else { Sum::from(1) };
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
}
