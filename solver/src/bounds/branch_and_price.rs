//! Keeps a [tree](super::patterns) growing for the first open objective on moves.

use super::bounder::{Bounder, Turn};
use super::patterns::Tree;
use crate::Technique;
use crate::context::Context;
use crate::objectives::is_decomposable;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::{BACKGROUND_PARTS, BACKGROUND_TREE, PATIENCE_IF_BLIND};
use crate::shared::Stage;

pub(super) struct BranchAndPrice<'a> {
    context: &'a Context<'a>,
    tree: Option<Tree<'a>>,
    /// The work of the trees that the run has overtaken.
    wasted: u64,
    /// The work since a tree last raised a bound.
    fruitless: u64,
}

impl<'a> BranchAndPrice<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, tree: None, wasted: 0, fruitless: 0 }
    }
}

/// The stage to work on, and whether the run waits for it.
fn task(turn: &Turn) -> Option<(Stage, bool)> {
    let stage = turn.stages.iter().find(|stage| stage.objective.move_rates().is_some())?;
    Some((*stage, turn.first.value.is_none() || stage.objective == turn.first.objective))
}

fn is_for(tree: &Tree, stage: &Stage) -> bool {
    (tree.objective(), tree.ceilings) == (stage.objective, stage.ceilings)
}

impl Bounder for BranchAndPrice<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::BranchAndPrice, BACKGROUND_TREE)
    }

    fn head_start(&mut self, turn: &Turn) -> Option<u64> {
        let (stage, is_urgent) = task(turn)?;
        self.wasted += self.tree.take_if(|tree| !is_for(tree, &stage)).map_or(0, |tree| tree.work());
        // Where a tree cannot see what decides the cost, its thread is of more use to the search.
        if stage.hides_from_trees() && self.fruitless > PATIENCE_IF_BLIND {
            return None;
        }
        // While an earlier objective keeps improving, each tree is soon outdated.
        let may_begin = is_urgent || self.wasted < turn.searched / BACKGROUND_PARTS;
        self.tree.as_ref().map_or(may_begin, |tree| !tree.is_finished()).then_some(0)
    }

    fn step(&mut self, turn: &Turn) -> (Payoff, u64) {
        let Some((stage, is_urgent)) = task(turn) else { return (Payoff::Ended, 0) };
        let tree = self.tree.get_or_insert_with(|| Tree::new(self.context, stage.objective, &stage.ceilings));
        let gains = || self.context.shared.gains(Technique::BranchAndPrice);
        let (before, gained) = (tree.work(), gains());
        tree.step();
        self.fruitless = if gains() > gained { 0 } else { self.fruitless + tree.work() - before };
        (if is_urgent { Payoff::Continues } else { Payoff::Ended }, tree.work() - before)
    }

    fn can_close(&self, stage: &Stage) -> bool {
        stage.objective.move_rates().is_some()
            && self.context.slack(&stage.ceilings) == 0
            && is_decomposable(self.context.dense.problem, stage.objective, &stage.ceilings)
            && !self.tree.as_ref().is_some_and(|tree| is_for(tree, stage) && tree.is_finished())
    }

    fn keep_for_certificate(&mut self) {
        self.tree.iter_mut().for_each(Tree::certify);
    }
}
