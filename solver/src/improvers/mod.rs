//! The techniques that find layouts. They prove nothing, and all work on one [`Searcher`].

mod annealing;
mod balancing;
mod barrier_descent;
mod closing;
mod construction;
mod cost_annealing;
mod improver;
mod neighbourhoods;
mod priced_admission;
mod restart;
mod rounding;
mod searcher;
mod soft_capacity;
mod tidy;
mod tightening;

use quorate_models::{CostModel, Objective, Total};

pub(crate) use construction::Construction;
pub(crate) use improver::Improver;
pub(crate) use searcher::Searcher;
pub(crate) use tidy::tidy;

use crate::objectives::tightening_style;

/// The improvers for `objective`. Where several are due, the earlier one has the turn; the last never rests.
pub(crate) fn for_objective(objective: Objective) -> Vec<Box<dyn Improver>> {
    let mut improvers: Vec<Box<dyn Improver>> = match objective.cost_model() {
        CostModel::Unplaced => vec![Box::<priced_admission::PricedAdmission>::default()],
        CostModel::Moves(_) => vec![Box::<restart::Restart>::default(), Box::<rounding::Rounding>::default()],
        CostModel::Load(cost) if cost.total == Total::Sum => {
            vec![
                Box::new(soft_capacity::SoftCapacityDescent::new(cost)),
                Box::new(barrier_descent::BarrierDescent::new(cost)),
            ]
        }
        CostModel::Load(_) | CostModel::Nodes | CostModel::Bands | CostModel::Breach | CostModel::Sum => Vec::new(),
    };
    improvers.push(Box::<neighbourhoods::Neighbourhoods>::default());
    match tightening_style(objective) {
        Some(style) => improvers.push(Box::new(tightening::Tightening::new(style))),
        None if objective == Objective::Cost => improvers.push(Box::<cost_annealing::CostAnnealing>::default()),
        None => improvers.extend([Box::<balancing::Balancing>::default() as _, Box::new(annealing::Annealing) as _]),
    }
    improvers
}
