//! The fleet that was chosen, as a plan for today's cluster and as the cluster that is left.

use quorate_explain::to_plan;
use quorate_formats::{Diagnostic, Plan, WhatIf, replace_settings};
use quorate_models::description::{Node, Settings};
use quorate_models::{
    Description, Layout, Measured, NodeId, NodeState, Objective, Price, Problem, Status, Values, advance, check,
};
use quorate_solver::Outcome;
use rustc_hash::FxHashSet;

/// A fleet that works, and how to get there.
#[derive(Clone, Debug)]
pub struct Resized {
    /// What its nodes cost.
    pub price: Price,
    /// Today's nodes that it does without.
    pub remove: Vec<NodeId>,
    /// Its new nodes.
    pub add: Vec<Node>,
    /// Where the replicas go. The new nodes are numbered after today's.
    pub layout: Layout,
    /// The values of that layout, such as its moves.
    pub values: Values,
    /// For each set of nodes that some services are confined to, what leaves the least to spare.
    pub binding: Vec<Binding>,
}

/// The loss and the metric that take up most of some nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The nodes, in words.
    pub nodes: String,
    /// The loss, in words; none if the nodes are fullest with all of them up.
    pub loss: Option<String>,
    /// The metric; none if one partition needs that many nodes.
    pub metric: Option<String>,
    /// If large replicas bind by their number, the least load of those.
    pub replica_size: Option<u64>,
    /// The share that is taken up, where 1 is all.
    pub fullness: f64,
}

impl Resized {
    /// The plan that adds and drains the nodes, and the problem that it is for. `problem` has the changes of `what_if`.
    pub fn plan(&self, problem: &Problem, what_if: &WhatIf) -> Result<(Problem, Plan), Diagnostic> {
        let running = self.remove.iter().filter(|&&node| problem.description.nodes[node].state == NodeState::Up);
        let drain = Vec::from_iter(running.map(|&node| problem.nodes[node].name.clone()));
        let moves = self.values[Objective::Moves];
        let max_moves = (moves > problem.ceilings[Objective::Moves]).then_some(moves);
        let keep_seeds = (problem.description.settings.keep_seeds == Some(true)).then_some(false);
        let settings = Settings { max_moves, keep_seeds, ..Settings::default() };
        let own = WhatIf { drain, add_nodes: self.add.clone(), ..settings.into() };
        let changed = own.apply(problem.clone())?;
        let report = check(&changed, &self.layout);
        if let Some(violation) = report.violations.first() {
            let message = format!(
                "the resized layout is not legal under the problem's settings: {}",
                violation.describe(&changed)
            );
            return Err(Diagnostic::new(message).help("remove `tolerate` from them"));
        }
        // The layout is chosen to survive, so only the moves off the drained nodes are known to be needed.
        let measure = |objective: Objective| {
            let forced = objective
                .move_rates()
                .map(|rates| changed.partition_ids().map(|id| rates.least_cost(&changed, id, 0)).sum());
            Measured { objective, value: report.values[objective], bound: forced.unwrap_or(0) }
        };
        let objectives = Vec::from_iter(Objective::order(&changed, &[Objective::MoveCost]).into_iter().map(measure));
        let status =
            if objectives.iter().all(|each| each.value == each.bound) { Status::Optimal } else { Status::Feasible };
        let mut all = what_if.clone();
        // A node that `what_if` adds is not yet there to be drained, so it is added in that state.
        let mut drain = FxHashSet::from_iter(&own.drain);
        all.add_nodes
            .iter_mut()
            .filter(|node| drain.remove(&node.name))
            .for_each(|node| node.state = NodeState::Draining);
        all.drain.extend(own.drain.iter().filter(|name| drain.contains(name)).cloned());
        all.add_nodes.extend_from_slice(&self.add);
        all.settings = replace_settings(&all.settings, &own.settings);
        let outcome = Outcome { layout: Some(self.layout.clone()), objectives, ..Outcome::bare(status) };
        Ok((changed, Plan { what_if: all, ..to_plan(outcome, None) }))
    }

    /// The cluster once the plan is carried out and the nodes are gone. Its loads are today's, without any growth.
    pub fn describe(&self, problem: &Problem) -> Result<Description, Diagnostic> {
        let (changed, _) = self.plan(problem, &WhatIf::default())?;
        let gone = FxHashSet::from_iter(self.remove.iter().map(|&node| &problem.nodes[node].name));
        let mut description = advance(&changed, &self.layout);
        description.nodes.retain(|node| !gone.contains(&node.name));
        description.services.iter_mut().for_each(|service| service.blocked_nodes.retain(|name| !gone.contains(name)));
        description.settings = problem.description.settings.clone();
        description.settings.keep_seeds.take_if(|&mut keeps| keeps);
        Ok(description)
    }
}
