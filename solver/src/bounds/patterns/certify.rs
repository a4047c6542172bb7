//! Translates the tree into the draft of a certificate.

use std::sync::Arc;

use quorate_models::{Objective, Values};
use quorate_proof as verify;

use super::relaxation::Relaxation;
use super::tree::Tree;
use super::variable::{BranchingVariable, Test};
use crate::SharedState;
use crate::context::Context;
use crate::dense::DenseProblem;
use crate::records::draft::Draft;

impl Tree<'_> {
    /// Leaves the tree in the options' records. Called once, when the run is over.
    pub(crate) fn certify(&mut self) {
        self.generation.relaxation.context.shared.options.records.keep(self.draft());
    }

    fn draft(&self) -> Draft {
        let relaxation = &self.generation.relaxation;
        let (context, problem) = (relaxation.context, relaxation.context.dense.problem);
        let zones = problem.node_ids().filter(|_| relaxation.zone_rows.is_some()).map(|node| context.zones.of(node));
        let rows = relaxation.rows.iter().map(|row| row.kind).collect();
        let mut draft = Draft::new(self.objective(), zones.collect(), rows);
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

/// The verifier names an arrival's class by its row.
fn question(relaxation: &Relaxation, variable: BranchingVariable) -> verify::BranchVariable {
    let origin = variable.origin.unwrap_or(0);
    let test = match variable.test {
        Test::Stays => verify::Test::Stays(origin),
        Test::Leads => verify::Test::Leads(origin),
        Test::Drops => verify::Test::Drops(origin),
        Test::Arrives(class) => {
            let mut rows = relaxation.linking[variable.partition].rows.iter().copied();
            let row = rows.find(|&row| relaxation.rows[row as usize].class == Some(class));
            verify::Test::Arrives(row.expect("only a class with a row arrives"))
        }
    };
    verify::BranchVariable { partition: variable.partition.0, node: variable.node.0, test }
}
