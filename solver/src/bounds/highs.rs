//! Gives HiGHS the whole first stage, where the model is small and the other techniques have stalled.

use super::bounder::{Bounder, Turn};
use crate::context::Context;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::{
    EVEN, HIGHS_GROWTH, HIGHS_HEAD_START, HIGHS_NODES, HIGHS_PATIENCE, HIGHS_VARIABLES, HIGHS_WORK,
};
use crate::{Technique, linear};

pub(super) struct Highs<'a> {
    context: &'a Context<'a>,
    variables: usize,
    /// The runs that have decided nothing.
    stalls: u32,
}

impl<'a> Highs<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, variables: linear::model_size(context.dense.problem), stalls: 0 }
    }
}

impl Bounder for Highs<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Highs, EVEN)
    }

    fn head_start(&mut self, turn: &Turn) -> Option<u64> {
        (self.variables <= HIGHS_VARIABLES && !turn.is_covered)
            .then(|| HIGHS_HEAD_START.max(HIGHS_PATIENCE * (self.variables as u64).pow(2)))
    }

    fn step(&mut self, turn: &Turn) -> (Payoff, u64) {
        let (shared, nodes) =
            (self.context.shared, HIGHS_NODES.saturating_mul(HIGHS_GROWTH.saturating_pow(self.stalls)));
        let is_answered = linear::solve_stage(shared, &turn.first, Some(nodes));
        if is_answered && shared.stage().is_none_or(|now| now.objective != turn.first.objective) {
            return (Payoff::Continues, 0);
        }
        self.stalls += 1;
        (Payoff::Ended, HIGHS_WORK * u64::from(nodes) * self.variables as u64)
    }
}
