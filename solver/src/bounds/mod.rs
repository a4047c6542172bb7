//! Lower bounds.

pub(crate) mod counting;
pub(crate) mod covering;
pub(crate) mod crowding;
pub(crate) mod demand;
pub(crate) mod knapsack;
pub(crate) mod levelling;
pub(crate) mod packing;
pub(crate) mod patterns;
pub(crate) mod regions;
pub(crate) mod spread;
