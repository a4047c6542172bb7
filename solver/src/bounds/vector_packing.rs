//! Keeps a [`Packer`] at work while the first open objective counts nodes.

use quorate_models::CostModel;

use super::bounder::{Bounder, Turn};
use super::packing::Packer;
use crate::Technique;
use crate::context::Context;
use crate::pace::{Pace, Payoff};
use crate::parameters::portfolio::PACKING;

pub(super) struct VectorPacking<'a> {
    context: &'a Context<'a>,
    packer: Option<Packer<'a>>,
}

impl<'a> VectorPacking<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, packer: None }
    }
}

impl Bounder for VectorPacking<'_> {
    fn profile(&self) -> (Technique, Pace) {
        (Technique::Packing, PACKING)
    }

    fn head_start(&mut self, Turn { first, .. }: &Turn) -> Option<u64> {
        let value = first.value.filter(|_| matches!(first.objective.cost_model(), CostModel::Nodes))?;
        if self.packer.as_ref().is_none_or(|packer| packer.ceilings != first.ceilings) {
            self.packer = Packer::new(self.context, &first.ceilings, value);
        }
        self.packer.as_ref().is_some_and(Packer::is_useful).then_some(0)
    }

    fn step(&mut self, _: &Turn) -> (Payoff, u64) {
        let Some(packer) = &mut self.packer else { return (Payoff::Ended, 0) };
        let before = packer.work;
        packer.step();
        (Payoff::Ended, packer.work - before)
    }
}
