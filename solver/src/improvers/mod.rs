//! The techniques that find layouts. They prove nothing, and all work on one [`Searcher`].

mod annealing;
mod balancing;
mod barrier_descent;
mod closing;
mod consolidation;
mod construction;
mod cost_annealing;
mod improver;
mod neighbourhoods;
mod priced_admission;
mod reselection;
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
use crate::parameters::cost_annealing::{RUNS_ON_COST, RUNS_ON_MOVES};

/// The improvers for `objective`. Where several are due, the earlier one has the turn; the last never rests.
pub(crate) fn for_objective(objective: Objective) -> Vec<Box<dyn Improver>> {
    let annealing = |runs| Box::new(cost_annealing::CostAnnealing::new(runs));
    let mut improvers: Vec<Box<dyn Improver>> = match objective.cost_model() {
        CostModel::Unplaced => vec![Box::<priced_admission::PricedAdmission>::default()],
        CostModel::Moves(_) => vec![
            Box::<reselection::Reselection>::default(),
            Box::<restart::Restart>::default(),
            Box::<rounding::Rounding>::default(),
            annealing(RUNS_ON_MOVES),
        ],
        CostModel::Load(cost) if cost.total == Total::Sum => {
            vec![
                Box::new(soft_capacity::SoftCapacityDescent::new(cost)),
                Box::new(barrier_descent::BarrierDescent::new(cost)),
            ]
        }
        CostModel::Sum => return vec![Box::new(consolidation::Consolidation), annealing(RUNS_ON_COST)],
        CostModel::Load(_) | CostModel::Nodes | CostModel::Bands | CostModel::Breach => Vec::new(),
    };
    improvers.push(Box::<neighbourhoods::Neighbourhoods>::default());
    match tightening_style(objective) {
        Some(style) => improvers.push(Box::new(tightening::Tightening::new(style))),
        None => improvers.extend([Box::<balancing::Balancing>::default() as _, Box::new(annealing::Annealing) as _]),
    }
    improvers
}
