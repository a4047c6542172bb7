//! Puts the tree and the knapsack kernel's searches in a certificate's terms.

use std::sync::Arc;

use quorate_models::{Objective, Values};
use quorate_proof::{self as verify, MOST_WEIGHT, Row};

use super::Tree;
use super::decision::{Question, Test};
use super::relaxation::{self, Measure, Relaxation};
use crate::SharedState;
use crate::bounds::knapsack::{Goal, Knapsack};
use crate::certify::{Draft, Line};
use crate::context::Context;
use crate::dense::DenseProblem;

/// What rounding a step's weights may lose, in the units of a knapsack's costs.
const ROUNDING: f64 = 2.0;

impl Tree<'_> {
    /// Leaves the tree in the options' records. Called once, when the run is over.
    pub(crate) fn certify(&mut self) {
        self.context.shared.options.records.keep(self.draft());
    }

    fn draft(&self) -> Draft {
        let (relaxation, problem) = (&self.generator.relaxation, self.context.dense.problem);
        let zones =
            problem.node_ids().filter(|_| relaxation.zone_rows.is_some()).map(|node| self.context.zones.of(node));
        let lines = relaxation.rows.iter().map(|row| line(relaxation, row)).collect();
        let mut draft = Draft::new(self.objective(), zones.collect(), lines);
        for branch in self.ended.iter().chain(&self.open).chain(&self.current) {
            let path =
                branch.decisions.iter().map(|decision| (question(relaxation, decision.question), decision.answer));
            draft.insert(path, branch.witness.bound, Arc::clone(&branch.witness.prices));
        }
        draft
    }
}

/// Grows a tree on the cost of moves within `ceilings`, until it is finished or the shared state is over.
pub(crate) fn grow_tree(shared: &SharedState, objective: Objective, ceilings: &Values) -> Option<Draft> {
    let dense = DenseProblem::new(shared.problem, &shared.order);
    let context = Context::new(shared, &dense)?;
    let mut tree = Tree::new(&context, objective, ceilings);
    while !tree.is_finished() && !shared.is_over() {
        tree.step();
    }
    Some(tree.draft())
}

fn line(relaxation: &Relaxation, row: &relaxation::Row) -> Line {
    let dense = relaxation.context.dense;
    let pick = |most, fewest| if row.sign > 0.0 { most } else { fewest };
    let rule = match row.measure {
        Measure::Primaries => pick(Row::MostPrimaries, Row::FewestPrimaries),
        Measure::Moves => pick(Row::MostMoves, Row::FewestMoves),
        Measure::Drops => pick(Row::MostDrops, Row::FewestDrops),
        Measure::Newcomers(class) => {
            let id = row.partitions[0];
            let origins = (0..dense.problem.partitions[id].running.len() as u32).map(Some).chain([None]);
            let mut replicas = origins.flat_map(|origin| [(origin, false), (origin, true)]);
            let example = replicas.find(|&(origin, primary)| relaxation.class(id, origin, primary) == class);
            let (origin, primary) = example.expect("a class is made from a replica");
            Row::Arrivals(origin, primary)
        }
        Measure::Inside(level, domain) => Row::Inside(dense.levels[level] as u8, domain.0),
        Measure::Outside(level, domain) => Row::Outside(dense.levels[level] as u8, domain.0),
        Measure::Load(zone, lane) => {
            let dimension = dense.dimensions.get(lane).filter(|dimension| dimension.sign > 0.0);
            let unit = dense.units.as_flattened()[lane];
            return dimension.map_or(Line::Unknown, |dimension| Line::Zone { zone, metric: dimension.metric, unit });
        }
        Measure::Follows { node, leads: false, .. } => Row::Follows(node.0),
        Measure::Follows { node, leads: true, .. } => Row::Aligned(node.0, row.sign > 0.0),
        Measure::GroupMoves(group) => Row::GroupMoves(group.0),
    };
    Line::Row(row.partitions[0].0, rule)
}

fn question(relaxation: &Relaxation, Question { partition, node, origin, test, .. }: Question) -> verify::Question {
    let origin = origin.unwrap_or(0);
    let test = match test {
        Test::Stays => verify::Test::Stays(origin),
        Test::Leads => verify::Test::Leads(origin),
        Test::Drops => verify::Test::Drops(origin),
        Test::Arrives(class) => {
            let mut rows = relaxation.joints[partition].rows.iter().copied();
            let row = rows.find(|&row| relaxation.rows[row as usize].measure == Measure::Newcomers(class));
            verify::Test::Arrives(row.expect("only a class with a row arrives"))
        }
    };
    verify::Question { partition: partition.0, node: node.0, test }
}

/// A proof for [`verify::Knapsack::least`] that is within `tolerance` of the optimum, if `effort` allows.
///
/// The first search finds the bound. The second knows it from the start, so its record is short.
pub(crate) fn prove_knapsack(exact: &verify::Knapsack, tolerance: f64, effort: u64) -> Vec<u64> {
    if exact.overflows.is_empty() {
        return Vec::new();
    }
    let mut knapsack = Knapsack::default();
    knapsack.reset(&exact.overflows.iter().map(|&overflow| -overflow as f64).collect::<Vec<_>>());
    let mut weights = Vec::new();
    for (option, &(group, cost)) in exact.options.iter().enumerate() {
        weights.clear();
        weights.extend(exact.relief(option).iter().map(|&relief| -f64::from(relief)));
        knapsack.add_option(cost as f64, &weights);
        if exact.options.get(option + 1).is_none_or(|next| next.0 != group) {
            knapsack.close_group();
            if group < exact.residents {
                knapsack.mark_urgent();
            }
        }
    }
    let gcd = exact.gcd as f64;
    let (below, margin) = ((exact.dearest() as f64 + 2.0) * gcd + 4.0 * ROUNDING, ROUNDING.max(1e-6 * gcd));
    let bound = knapsack.solve(Goal { below, tolerance: tolerance.max(gcd - 2.0 * margin), effort }).bound;
    let goal = ((bound - margin) / gcd).floor() + 1.0;
    if goal < 1.0 {
        return Vec::new();
    }
    let mut proof = vec![goal as u64];
    for step in knapsack.record(Goal { below: (goal - 1.0) * gcd + margin, tolerance: 0.0, effort: 2 * effort }) {
        proof.push(step.split.map_or(0, |(option, is_first)| 1 + 2 * u64::from(option) + u64::from(is_first)));
        let whole = |multiplier: f64| ((multiplier * (1u64 << exact.shift) as f64).round() as u64).min(MOST_WEIGHT);
        proof.extend(step.multipliers.into_iter().map(whole).chain(std::iter::repeat(0)).take(exact.overflows.len()));
    }
    proof
}
