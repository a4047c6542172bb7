//! `peak` under a ceiling on the cost, by bisection.
//!
//! A tree for the cost at a trial peak either passes the ceiling, which rules that peak out, or finds a layout within it.

use quorate_models::{Objective, Values};

use crate::bounds::patterns::Tree;
use crate::shared::Stage;

#[derive(Default)]
pub(crate) struct Probes {
    /// Trials in a row that decided nothing.
    stalls: u32,
}

impl Probes {
    /// The ceilings for the next step of a tree, if `stage` suits. The present `tree` gets up to `allowance` of work.
    pub(crate) fn ceilings(&mut self, stage: &Stage, tree: Option<&Tree>, allowance: u64) -> Option<Values> {
        let suits = stage.objective == Objective::Peak && stage.ceilings[Objective::MoveCost] != u64::MAX;
        let trials = stage.bound..stage.value.filter(|_| suits)?;
        let at = |peak| {
            let mut ceilings = stage.ceilings;
            ceilings[Objective::Peak] = peak;
            ceilings
        };
        let is_open = |tree: &&Tree| {
            trials.contains(&tree.ceilings[Objective::Peak]) && tree.ceilings == at(tree.ceilings[Objective::Peak])
        };
        match tree.filter(is_open) {
            Some(tree) if !tree.is_finished() && tree.work() < allowance => return Some(tree.ceilings),
            Some(_) => self.stalls = self.stalls.wrapping_add(1),
            None => self.stalls = 0,
        }
        // 1/2, 1/4, 3/4, 1/8, …: a trial that is too close to call leaves easier ones on both sides.
        let share = u128::from(self.stalls.wrapping_add(1).reverse_bits());
        Some(at(trials.start + ((u128::from(trials.end - trials.start) * share) >> u32::BITS) as u64))
    }
}
