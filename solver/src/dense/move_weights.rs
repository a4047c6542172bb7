//! The one cost that the search minimises: a weighted sum of the objectives on moves.
//!
//! Its *unit* is `move-cost`, even where that is not minimised, as it breaks ties. Where the number of moves is what
//! counts, the unit is `moves`. `very-high-moves` outweighs the unit if it comes before it, and else does not count.

use quorate_models::{MovePrice, MoveRates, Objective, Partition, Problem, Values};

use crate::parameters::placement::MOVE_TIE_BREAK;
use crate::parameters::searcher::PRECEDENCE_IN_MOVES;

pub(crate) struct MoveWeights {
    /// The unit comes first.
    terms: Vec<(Objective, MoveRates, f64)>,
    /// What a change of cluster costs on top of its move.
    pub(crate) per_crossing: f64,
    pub(crate) per_swap: f64,
}

impl MoveWeights {
    /// The weights with which one of `unit` costs `weight`.
    pub(crate) fn new(problem: &Problem, order: &[Objective], unit: Objective, weight: f64) -> Self {
        let term = |objective: Objective, weight| (objective, objective.move_rates().expect("a cost on moves"), weight);
        let mut terms = vec![term(unit, weight)];
        let rates = terms[0].1;
        if order.iter().take_while(|&&objective| objective != unit).any(|&each| each == Objective::VeryHighMoves) {
            let dearest = problem.partitions.iter().flat_map(Partition::prices).map(rates.per_move).fold(1, u64::max);
            terms.push(term(Objective::VeryHighMoves, weight * PRECEDENCE_IN_MOVES * dearest as f64));
        }
        // Swaps are no moves, but they should not be made for nothing.
        let per_swap =
            if unit == Objective::Moves { MOVE_TIE_BREAK } else { weight * (rates.per_swap)(problem) as f64 };
        Self { terms, per_crossing: weight * (rates.per_crossing)(problem) as f64, per_swap }
    }

    /// The objective that the cost stands for.
    pub(crate) fn unit(&self) -> Objective {
        self.terms[0].0
    }

    /// The cost that stands for this `value` of the unit.
    pub(crate) fn weigh(&self, value: u64) -> f64 {
        self.terms[0].2 * value as f64
    }

    /// What moving a replica at `price` costs within its cluster.
    pub(crate) fn per_move(&self, price: MovePrice) -> f64 {
        self.terms.iter().map(|(_, rates, weight)| weight * (rates.per_move)(price) as f64).sum()
    }

    /// No few changes cost this much unless they add to an objective that comes before the unit.
    pub(crate) fn precedence(&self) -> f64 {
        self.terms.get(1).map_or(f64::INFINITY, |&(.., weight)| weight / 2.0)
    }

    /// Whether the cost is its unit and nothing else.
    pub(crate) fn is_plain(&self) -> bool {
        self.terms.len() == 1
    }

    /// The most that a layout within `ceilings` costs.
    pub(crate) fn most_cost(&self, ceilings: &Values) -> f64 {
        let most = |objective| ceilings.ceiling(objective).map_or(f64::INFINITY, |ceiling| ceiling as f64);
        self.terms.iter().map(|&(objective, _, weight)| weight * most(objective)).sum()
    }
}

/// The unit in which to search for a lower `objective` within `ceilings`, from a layout with these `values`.
pub(crate) fn choose_unit(objective: Objective, ceilings: &Values, values: &Values) -> Objective {
    let spent = |moves| ceilings.ceiling(moves).map(|most| (values[moves] as f64 + 1.0) / (most as f64 + 1.0));
    let counts = match objective {
        Objective::MoveCost => false,
        Objective::Moves => ceilings.ceiling(Objective::MoveCost) != Some(values[Objective::MoveCost]),
        // Of two budgets, the one that is nearer to being spent is in the way.
        _ => spent(Objective::Moves) > spent(Objective::MoveCost),
    };
    if counts { Objective::Moves } else { Objective::MoveCost }
}
