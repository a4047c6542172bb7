//! Once the price is settled: the fleet and the layout of that price whose moves cost least.

use std::time::Duration;

use quorate_models::Objective;
use quorate_solver::engine::Deadline;

use super::{FIRST_EFFORT, MASTER_SHARE, Search};
use crate::size::fleet::Fleet;
use crate::size::master::{Cut, Demands};
use crate::size::shape::Shape;
use crate::size::trial::Passed;

/// So many fleets of the final price are tried for fewer moves, where there are few replicas.
const STILLER_FLEETS: usize = 12;
/// The best fleet gets so many trials for fewer moves, until one passes.
const TRIALS_FOR_MOVES: usize = 3;

impl Search<'_> {
    /// Looks among the fleets of the best price for a layout whose moves cost less.
    pub(in crate::size) fn spare_moves(&mut self, deadline: &Deadline) {
        (self.effort.deadline, self.effort.factor) = (deadline.clone(), FIRST_EFFORT);
        let Some(first) = self.best.as_ref().map(|best| best.fleet.counts.clone()) else { return };
        // A trial depends on luck, so the fleet that is known to work gets more than one.
        (0..TRIALS_FOR_MOVES).any(|_| self.try_for_moves(first.clone()) != Some(false));
        let mut guesses = vec![Cut::beyond(&first)];
        for _ in 0..if self.is_small() { STILLER_FLEETS } else { 1 } {
            let demands = Demands { guesses: &guesses, ..Demands::default() };
            let is_open = !deadline.is_past() && self.best.as_ref().is_some_and(|best| moving_cost(best) != [0; 2]);
            let counts =
                is_open.then(|| self.master.reshape(&first, demands, Shape::STILL, &deadline.share(MASTER_SHARE)));
            let Some(counts) = counts.flatten() else { return };
            guesses.push(Cut::beyond(&counts));
            if self.try_for_moves(counts).is_none() {
                return;
            }
        }
    }

    /// Whether the fleet with `counts` passes a trial that spares moves; `None` if it could not be better.
    fn try_for_moves(&mut self, counts: Vec<u64>) -> Option<bool> {
        let catalogue = self.master.catalogue;
        let (fleet, best) = (Fleet::new(catalogue, counts), (self.price()?, moving_cost(self.best.as_ref()?)));
        let price = catalogue.price(&fleet.counts);
        ((price, [0, fleet.emptying_cost(catalogue)]) < best && !self.effort.deadline.is_past()).then_some(())?;
        self.effort.seed = self.effort.seed.wrapping_add(1);
        let result = self.trial(true, Duration::MAX).run(fleet);
        let Ok(passed) = result else { return Some(false) };
        if (price, moving_cost(&passed)) < best {
            self.best = Some(passed);
        }
        Some(true)
    }
}

fn moving_cost(passed: &Passed) -> [u64; 2] {
    [Objective::VeryHighMoves, Objective::MoveCost].map(|objective| passed.values[objective])
}
