//! Every tuning constant, by technique. None of them bears on whether a layout is legal or a bound is true.

pub(crate) mod annealing;
pub(crate) mod balancing;
pub(crate) mod baselines;
pub(crate) mod branch_and_price;
pub(crate) mod breach;
pub(crate) mod breakout;
pub(crate) mod certificates;
pub(crate) mod counting;
pub(crate) mod descent;
pub(crate) mod knapsack;
pub(crate) mod linear;
pub(crate) mod load_prices;
pub(crate) mod neighbourhoods;
pub(crate) mod packing;
pub(crate) mod placement;
pub(crate) mod portfolio;
pub(crate) mod priced_descents;
pub(crate) mod prices;
pub(crate) mod regions;
pub(crate) mod rounding;
pub(crate) mod searcher;
pub(crate) mod side_constraints;
pub(crate) mod stalls;
pub(crate) mod tidying;
pub(crate) mod tightening;
pub(crate) mod work;
