//! Shrinks a model in which most variables are fixed, so that a solver sees only what is left to decide.
//!
//! Two reductions alternate. *Bound propagation* tightens each variable's bounds from the rows that hold it, and loses
//! no solution. *Dual fixing* moves a variable to one of its bounds if neither a row nor the objective minds, and keeps
//! an optimal solution. Fixed variables then become constants, and rows that always hold are dropped.

use crate::formulation::model::{Int, Model, Row, Sum, Var};
use crate::parameters::neighbourhoods::PRESOLVE_PASSES;

/// How the variables of the original model follow from those of the reduced one.
pub(super) struct Postsolve {
    /// For each original variable, its lower bound, and the reduced variable that adds to that unless it is fixed.
    columns: Vec<(Int, Option<Var>)>,
}

impl Postsolve {
    /// The value of an original variable, given those of the reduced model.
    pub(super) fn value(&self, var: Var, reduced: &[Int]) -> Int {
        let (low, column) = self.columns[var.0];
        low + column.map_or(0, |column| reduced[column.0])
    }

    fn substitute(&self, terms: &[(Var, Int)]) -> Sum {
        let mut sum = Sum::weighted(terms.iter().filter_map(|&(var, weight)| Some((self.columns[var.0].1?, weight))));
        sum.constant = terms.iter().map(|&(var, weight)| weight * self.columns[var.0].0).sum();
        sum
    }
}

/// Reduces `model` with the variables of `fixed` at their values. Returns `None` if it then has no solution.
pub(super) fn presolve(mut model: Model, fixed: &[(Var, u32)]) -> Option<(Model, Postsolve)> {
    let mut bounds = Bounds(model.uppers.iter().map(|&upper| (0, upper)).collect());
    fixed.iter().for_each(|&(var, value)| bounds.0[var.0] = (value.into(), value.into()));
    for _ in 0..PRESOLVE_PASSES {
        let mut has_changed = false;
        for row in &mut model.rows {
            has_changed |= bounds.propagate(row)?;
        }
        model.rows.retain(|row| row.low.is_some() || row.high.is_some());
        if !(bounds.fix_dominated(&model) || has_changed) {
            break;
        }
    }
    let mut reduced = Model::default();
    let column = |&(low, high): &(Int, Int)| (low, (low < high).then(|| reduced.variable(high - low)));
    let postsolve = Postsolve { columns: bounds.0.iter().map(column).collect() };
    model.rows.iter().for_each(|row| reduced.require(row.origin, row.low, postsolve.substitute(&row.terms), row.high));
    reduced.objective = postsolve.substitute(&model.objective.terms) + model.objective.constant;
    (!model.is_contradictory && !reduced.is_contradictory).then_some((reduced, postsolve))
}

/// The lower and the upper bound of each variable.
struct Bounds(Vec<(Int, Int)>);

impl Bounds {
    /// Folds the fixed variables of `row` into its sides, drops a side that always holds, and tightens the other
    /// variables. Returns whether a bound changed, or `None` if the row cannot hold.
    fn propagate(&mut self, row: &mut Row) -> Option<bool> {
        let (mut constant, mut least, mut most) = (0, 0, 0);
        row.terms.retain(|&(var, weight)| {
            let (low, high) = self.0[var.0];
            if low == high {
                constant += weight * low;
            } else {
                least += (weight * low).min(weight * high);
                most += (weight * low).max(weight * high);
            }
            low < high
        });
        row.low = row.low.map(|low| low - constant).filter(|&low| low > least);
        row.high = row.high.map(|high| high - constant).filter(|&high| high < most);
        // One term may rise from its least, or fall from its most, by no more than the row's slack on that side.
        let (may_rise, may_fall) = (row.high.unwrap_or(most) - least, most - row.low.unwrap_or(least));
        let mut has_changed = false;
        for &(var, weight) in &row.terms {
            let (low, high) = self.0[var.0];
            if weight.abs() * (high - low) > may_rise.min(may_fall) {
                let (up, down) = if weight > 0 { (may_rise, may_fall) } else { (may_fall, may_rise) };
                let tight =
                    (low.max(high - down.div_euclid(weight.abs())), high.min(low + up.div_euclid(weight.abs())));
                (tight.0 <= tight.1).then_some(())?;
                (self.0[var.0], has_changed) = (tight, true);
            }
        }
        (may_rise >= 0 && may_fall >= 0).then_some(has_changed)
    }

    /// Fixes each variable that can fall, or else rise, without harm to any row or to the objective. Returns whether any.
    fn fix_dominated(&mut self, model: &Model) -> bool {
        // For each variable, whether something minds its falling, and its rising.
        let mut locks = vec![[false; 2]; self.0.len()];
        let rows = model.rows.iter().map(|row| (&row.terms, row.low.is_some(), row.high.is_some()));
        for (terms, has_low, has_high) in rows.chain([(&model.objective.terms, false, true)]) {
            for &(var, weight) in terms {
                locks[var.0][usize::from(weight < 0)] |= has_low;
                locks[var.0][usize::from(weight > 0)] |= has_high;
            }
        }
        let mut has_fixed = false;
        for ((low, high), [minds_fall, minds_rise]) in self.0.iter_mut().zip(locks) {
            if low < high && !(minds_fall && minds_rise) {
                let value = if minds_fall { *high } else { *low };
                (*low, *high, has_fixed) = (value, value, true);
            }
        }
        has_fixed
    }
}
