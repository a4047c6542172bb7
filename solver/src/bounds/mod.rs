//! The techniques that prove bounds by a search of their own. All but HiGHS are Lagrangian: any prices give a bound.

mod bounder;
mod branch_and_price;
mod highs;
pub(crate) mod knapsack;
mod loads;
mod packing;
pub(crate) mod patterns;
mod probing;
pub(crate) mod regions;
mod replicas;
mod vector_packing;

pub(crate) use bounder::{Bounder, Turn};

use crate::context::Context;

/// Every bounder. Where several are due, the earlier one has the turn.
pub(crate) fn all<'a>(context: &'a Context<'a>) -> Vec<Box<dyn Bounder + 'a>> {
    vec![
        Box::new(loads::LoadPrices::new(context)),
        Box::new(replicas::ReplicaPricing::new(context)),
        Box::new(regions::Regions::new(context)),
        Box::new(highs::Highs::new(context)),
        Box::new(vector_packing::VectorPacking::new(context)),
        Box::new(probing::Probing::new(context)),
        Box::new(branch_and_price::BranchAndPrice::new(context)),
    ]
}
