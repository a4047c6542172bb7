//! What it would cost for one node to have a replica that it lacks, or to do without one that it has.

use quorate_formats::plan_file::to_number;
use quorate_formats::text::list_some;
use quorate_models::{NodeId, Objective, Rule, check};
use quorate_solver::{Options, Outcome, SolveError, Status};
use serde::{Serialize, Serializer};

use super::Asker;
use crate::{Standing, solve_with_replica_on, solve_without_replica_on};

/// The best layout in which a node's standing is the reverse.
#[derive(Clone, Debug, Serialize)]
pub struct Otherwise {
    /// How far the search for it got.
    pub status: Status,
    /// How that layout compares with the plan on each objective.
    pub objectives: Vec<Difference>,
    /// The price in words.
    pub message: String,
}

/// One objective in two layouts, in its whole units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The objective.
    pub objective: Objective,
    /// Its value in the plan.
    pub planned: u64,
    /// Its value in the other layout.
    pub otherwise: u64,
}

impl Serialize for Difference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = |value| to_number(self.objective, value);
        (self.objective, number(self.planned), number(self.otherwise)).serialize(serializer)
    }
}

impl Asker<'_> {
    pub(super) fn price(
        &self,
        node: NodeId,
        standing: &Standing,
        mut options: Options,
    ) -> Result<Option<Otherwise>, SolveError> {
        if self.plan.layout.is_none() || self.plan.is_best_effort() {
            return Ok(None);
        }
        options.max_move_cost = self.plan.max_move_cost;
        if !self.plan.objectives.is_empty() {
            options.minimize = self.plan.objectives.iter().skip(1).map(|measured| measured.objective).collect();
        }
        let (outcome, phrase) = match standing {
            Standing::Excluded(_) | Standing::Untried => return Ok(None),
            // It is an affinity that holds the replica there.
            Standing::Candidate { .. } if self.problem.leniency.soft.contains(Rule::Affinity) => return Ok(None),
            Standing::Holds(_) => {
                options.warm_start = Some(self.layout.clone());
                (solve_without_replica_on(self.problem, self.id, node, &options).transpose()?, "no replica")
            }
            Standing::Candidate { nearest, .. } => {
                options.warm_start = Some(self.with(nearest));
                (Some(solve_with_replica_on(self.problem, self.id, node, &options)?), "a replica")
            }
        };
        let condition = format!("with {phrase} on {}", self.problem.nodes[node].name);
        let is_placing = matches!(standing, Standing::Candidate { .. });
        Ok(outcome.map(|outcome| self.compare(&outcome, &condition, is_placing)))
    }

    fn compare(&self, outcome: &Outcome, condition: &str, is_placing: bool) -> Otherwise {
        let values = check(self.problem, self.layout).values;
        let mut rows: Vec<_> = outcome
            .objectives
            .iter()
            .map(|one| Difference { objective: one.objective, planned: values[one.objective], otherwise: one.value })
            .collect();
        let changed: Vec<String> = (rows.iter().filter(|row| row.planned != row.otherwise))
            .map(|&Difference { objective, planned, otherwise }| {
                format!("{objective} {} instead of {}", objective.format(otherwise), objective.format(planned))
            })
            .collect();
        let best = if outcome.status == Status::Optimal { "the best layout" } else { "the best layout found" };
        let open = outcome.objectives.iter().find(|one| one.bound < one.value);
        let floor = open.map(|one| format!("; none has {} below {}", one.objective, one.objective.format(one.bound)));
        let message = match &outcome.layout {
            None if outcome.status == Status::Infeasible => format!("proved: there is no legal layout {condition}"),
            None => format!("the time ran out before any layout {condition} was found"),
            Some(layout) if is_placing && layout.placements[self.id].is_empty() => {
                rows.clear();
                format!("no layout {condition} was found that is better than leaving the partition unplaced")
            }
            Some(_) if changed.is_empty() => format!("{best} {condition} is just as good on every objective"),
            Some(_) => {
                format!("{best} {condition} has {}{}", list_some(&changed, changed.len()), floor.unwrap_or_default())
            }
        };
        Otherwise { status: outcome.status, objectives: rows, message }
    }
}
