//! Under a ceiling on `nodes`, the nodes in use must cover every requirement at once.
//!
//! The duals of covering them with fractions of nodes are the weights under which that takes most nodes. HiGHS only
//! suggests the weights, and the sum is worked out in whole numbers, so its tolerances cannot make a bound wrong.

use std::sync::Arc;

use highs::{RowProblem, Sense};
use quorate_models::{NodeId, Objective};
use quorate_proof::{EmptyingCosts, Requirement, Resource, Scope};
use rustc_hash::FxHashMap;

use super::table::DemandTable;
use crate::parameters::counting::{HEAVIEST_WEIGHT, MOST_TERMS};
use crate::parameters::prices::MOST_PIVOTS;

/// In any layout, the shares of the nodes in use add up to at least 1 for each requirement.
pub(crate) struct Cover {
    /// Each requirement, with its amount.
    pub(crate) requirements: Vec<(Requirement, u64)>,
    pub(crate) kinds: Vec<NodeKind>,
}

/// Nodes that cover the same requirements equally.
pub(crate) struct NodeKind {
    pub(crate) nodes: Vec<NodeId>,
    /// The index of each requirement that such a node helps with, and the share of it that the node supplies.
    pub(crate) shares: Vec<(usize, f64)>,
}

impl Cover {
    pub(crate) fn new(scope: &Scope, table: &DemandTable) -> Self {
        let problem = scope.problem;
        let (mut requirements, mut supplies, mut terms) = (Vec::new(), vec![Vec::new(); problem.nodes.len()], 0);
        for (_, demand) in &table.sets {
            for resource in problem.metric_ids().map(Resource::Load).chain([Resource::Hosts]) {
                let requirement = Requirement { demand: Arc::clone(demand), resource, weight: 0 };
                let amount = requirement.amount(scope);
                if amount > 0 && terms < MOST_TERMS {
                    for (node, supply) in requirement.supplies(scope, amount) {
                        supplies[node].push((requirements.len(), supply));
                        terms += 1;
                    }
                    requirements.push((requirement, amount));
                }
            }
        }
        let (mut positions, mut kinds) = (FxHashMap::default(), Vec::new());
        for (node, supplies) in problem.node_ids().zip(&supplies) {
            let position = *positions.entry(supplies).or_insert(kinds.len());
            if position == kinds.len() {
                let share = |&(index, supply): &(usize, u64)| (index, supply as f64 / requirements[index].1 as f64);
                kinds.push(NodeKind { nodes: Vec::new(), shares: supplies.iter().map(share).collect() });
            }
            kinds[position].nodes.push(node);
        }
        Self { requirements, kinds }
    }

    /// The requirements with the weights that bound `objective` best within `scope`.
    ///
    /// If an objective on moves is being bounded or has a ceiling, the moves that the nodes in use spare are one more.
    pub(super) fn weigh(self, scope: &Scope, objective: Objective) -> Option<Vec<Requirement>> {
        let limited = Objective::on_moves().filter(|&(moves, _)| scope.ceilings.ceiling(moves).is_some());
        let moves = limited.max_by_key(|&(moves, _)| moves == objective);
        // The argument must go on holding as the ceiling on `objective` is raised.
        let ceilings = scope.ceilings.with(objective, u64::MAX);
        let costs = moves.map(|(moves, rates)| (moves, Arc::new(EmptyingCosts::new(scope.problem, rates, &ceilings))));
        // The first requirement is on all usable nodes, and no other node has a replica that may stay.
        let everywhere = &self.requirements.first()?.0.demand;
        let stays = (costs.iter())
            .map(|(moves, costs)| Requirement {
                demand: Arc::clone(everywhere),
                resource: Resource::Stays(*moves, Arc::clone(costs)),
                weight: 0,
            })
            .next();
        let goal = match objective.move_rates() {
            Some(_) => Goal::MostSpared { nodes: scope.ceilings[Objective::Nodes] as f64 },
            None => Goal::FewestNodes { spared: stays.as_ref().map_or(0, |stays| stays.amount(scope)) as f64 },
        };
        let (duals, rate) = self.solve(costs.as_ref().map_or(&[], |(_, costs)| &costs.by_node), goal)?;
        let weights =
            self.requirements.into_iter().zip(duals).map(|((each, amount), dual)| (each, dual / amount as f64));
        let weights: Vec<_> = weights.chain(stays.map(|stays| (stays, rate))).collect();
        let heaviest = weights.iter().map(|&(_, weight)| weight).fold(f64::MIN_POSITIVE, f64::max);
        let whole = |(each, weight)| Requirement { weight: (weight / heaviest * HEAVIEST_WEIGHT) as u64, ..each };
        Some(weights.into_iter().map(whole).filter(|each| each.weight > 0).collect())
    }

    /// The dual of each requirement, and that of one unit of the `costs` of emptying nodes. Those may be empty.
    fn solve(&self, costs: &[u64], goal: Goal) -> Option<(Vec<f64>, f64)> {
        let unit = costs.iter().copied().max().unwrap_or(0).max(1) as f64;
        let (node_cost, sparing_gain) = if let Goal::FewestNodes { .. } = goal { (1.0, 0.0) } else { (0.0, 1.0) };
        let mut program = RowProblem::default();
        let mut rows = vec![Vec::new(); self.requirements.len()];
        let (mut kinds, mut counted, mut spared) = (Vec::new(), Vec::new(), Vec::new());
        for kind in &self.kinds {
            let count = program.add_column(node_cost, 0.0..=kind.nodes.len() as f64);
            kind.shares.iter().for_each(|&(row, share)| rows[row].push((count, share)));
            counted.push((count, -1.0));
            let mut members = vec![(count, -1.0)];
            for cost in kind.nodes.iter().filter_map(|node| costs.get(node.index())).map(|&cost| cost as f64 / unit) {
                let open = program.add_column(-sparing_gain * cost, 0.0..=1.0);
                members.push((open, 1.0));
                spared.push((open, cost));
            }
            kinds.push(members);
        }
        rows.iter().for_each(|row| program.add_row(1.0.., row));
        match goal {
            Goal::FewestNodes { spared: least } => program.add_row(least / unit.., spared),
            Goal::MostSpared { nodes } => program.add_row(-nodes.., counted),
        }
        kinds.into_iter().for_each(|members| program.add_row(..=0.0, members));
        let mut model = program.try_optimise(Sense::Minimise).ok()?;
        model.set_option("threads", 1);
        model.set_option("simplex_iteration_limit", MOST_PIVOTS);
        let solution = model.try_solve().ok()?.get_solution();
        let mut duals = solution.dual_rows().iter().map(|dual| dual.max(0.0));
        let of_requirements = duals.by_ref().take(rows.len()).collect();
        let rate = if let Goal::FewestNodes { .. } = goal { duals.next()? } else { 1.0 };
        Some((of_requirements, rate / unit))
    }
}

/// What the linear program optimises, and its one limit. The cost that is *spared* is that of emptying the nodes in use.
#[derive(Clone, Copy)]
enum Goal {
    FewestNodes { spared: f64 },
    MostSpared { nodes: f64 },
}
