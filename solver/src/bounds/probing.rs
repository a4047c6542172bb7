//! Bounds a highest load under a ceiling on moves, by bisection.
//!
//! A trial value is a limit on each node. A [tree](super::patterns) for the moves under those limits either passes their
//! ceiling, which rules the value out, or finds a layout within it.

use quorate_models::{CostModel, Objective, Total};

use super::bounder::{Bounder, Turn};
use super::patterns::Tree;
use crate::Technique;
use crate::context::Context;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::{PROBE_PARTS, PROBE_WORK, PROBE_WORK_PER_REPLICA, WITHOUT_REST};
use crate::shared::Stage;

pub(super) struct Probing<'a> {
    context: &'a Context<'a>,
    tree: Option<Tree<'a>>,
    /// Trials in a row that decided nothing.
    stalls: u32,
    /// The work of earlier trials.
    past_work: u64,
}

impl<'a> Probing<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, tree: None, stalls: 0, past_work: 0 }
    }

    /// Ends the present trial if it is decided, or has had its share of the work.
    fn end_trial(&mut self, stage: &Stage, value: u64) {
        let Some(tree) = &self.tree else { return };
        let trial = tree.ceilings[stage.objective];
        let is_open =
            (stage.bound..value).contains(&trial) && tree.ceilings == stage.ceilings.with(stage.objective, trial);
        let allowance = PROBE_WORK + PROBE_WORK_PER_REPLICA * self.context.start.slots.len() as u64;
        if !is_open || tree.is_finished() || tree.work() >= allowance.max(self.past_work / PROBE_PARTS) {
            self.stalls = if is_open { self.stalls.wrapping_add(1) } else { 0 };
            self.past_work += tree.work();
            self.tree = None;
        }
    }
}

/// The objectives on moves that may hold `stage` back, and the incumbent's value, if the stage suits.
fn task(stage: &Stage) -> Option<(Vec<Objective>, u64)> {
    matches!(stage.objective.cost_model(), CostModel::Load(cost) if cost.total == Total::Highest).then_some(())?;
    let is_limited = |&moves: &Objective| stage.ceilings.ceiling(moves).is_some();
    let mut limited = Vec::from_iter([Objective::MoveCost, Objective::Moves].into_iter().filter(is_limited));
    // A ceiling of 0 on these is a limit on each partition, which every tree keeps anyway.
    if limited.is_empty() && stage.ceilings.ceiling(Objective::VeryHighMoves)? > 0 {
        limited.push(Objective::VeryHighMoves);
    }
    (!limited.is_empty()).then_some((limited, stage.value?))
}

impl Bounder for Probing<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Probing, WITHOUT_REST)
    }

    fn head_start(&mut self, turn: &Turn) -> Option<u64> {
        task(&turn.first).map(|_| 0)
    }

    fn step(&mut self, turn: &Turn) -> (Payoff, u64) {
        let stage = &turn.first;
        let Some((limited, value)) = task(stage) else { return (Payoff::Ended, 0) };
        self.end_trial(stage, value);
        // Either of two budgets may be the one that binds, so a trial that decides nothing passes the turn on.
        let moves = limited[self.stalls as usize % limited.len()];
        // The trials lie at 1/2, 1/4, 3/4, 1/8, … of the gap, since one that is too close to call has easier ones on both sides.
        let share = u128::from((self.stalls / limited.len() as u32).wrapping_add(1).reverse_bits());
        let trial = stage.bound + ((u128::from(value - stage.bound) * share) >> u32::BITS) as u64;
        let ceilings = stage.ceilings.with(stage.objective, trial);
        let tree = self.tree.get_or_insert_with(|| Tree::new(self.context, moves, &ceilings));
        tree.source = Technique::Probing;
        let before = tree.work();
        tree.step();
        (Payoff::Continues, tree.work() - before)
    }

    fn keep_for_certificate(&mut self) {
        self.tree.iter_mut().for_each(Tree::certify);
    }
}
