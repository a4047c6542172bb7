//! Translates the tree into the draft of a certificate.

use std::sync::Arc;

use quorate_models::{Objective, Values};
use quorate_proof::{self as verify, Row};

use super::relaxation::{self, Measure, Relaxation};
use super::tree::Tree;
use super::variable::{BranchingVariable, Test};
use crate::SharedState;
use crate::certify::{Draft, Line};
use crate::context::Context;
use crate::dense::DenseProblem;

impl Tree<'_> {
    /// Leaves the tree in the options' records. Called once, when the run is over.
    pub(crate) fn certify(&mut self) {
        self.generation.relaxation.context.shared.options.records.keep(self.draft());
    }

    fn draft(&self) -> Draft {
        let relaxation = &self.generation.relaxation;
        let (context, problem) = (relaxation.context, relaxation.context.dense.problem);
        let zones = problem.node_ids().filter(|_| relaxation.zone_rows.is_some()).map(|node| context.zones.of(node));
        let lines = relaxation.rows.iter().map(|row| line(relaxation, row)).collect();
        let mut draft = Draft::new(self.objective(), zones.collect(), lines);
        for branch in self.branches() {
            let path = branch.fixings.iter().map(|fixing| (question(relaxation, fixing.variable), fixing.value));
            draft.insert(path, branch.dual.value.to_f64(), Arc::clone(&branch.dual.prices));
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
    let pick = |most, fewest| if row.sign > 0 { most } else { fewest };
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
        Measure::Load(zone, metric) => return Line::Zone { zone, metric },
        Measure::Follows { node, leads: false, .. } => Row::Follows(node.0),
        Measure::Follows { node, leads: true, .. } => Row::Aligned(node.0, row.sign > 0),
        Measure::GroupMoves(group) => Row::GroupMoves(group.0),
    };
    Line::Row(row.partitions[0].0, rule)
}

fn question(
    relaxation: &Relaxation,
    BranchingVariable { partition, node, origin, test, .. }: BranchingVariable,
) -> verify::BranchVariable {
    let origin = origin.unwrap_or(0);
    let test = match test {
        Test::Stays => verify::Test::Stays(origin),
        Test::Leads => verify::Test::Leads(origin),
        Test::Drops => verify::Test::Drops(origin),
        Test::Arrives(class) => {
            let mut rows = relaxation.linking[partition].rows.iter().copied();
            let row = rows.find(|&row| relaxation.rows[row as usize].measure == Measure::Newcomers(class));
            verify::Test::Arrives(row.expect("only a class with a row arrives"))
        }
    };
    verify::BranchVariable { partition: partition.0, node: node.0, test }
}
