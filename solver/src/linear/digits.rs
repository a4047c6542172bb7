//! Rewrites a model so that it holds only small numbers, without changing its solutions.
//!
//! A floating-point solver takes 0.999999 for 1, which beside a weight of 2^32 hides thousands of
//! units. So large variables and weights are written in digits, and each digit of a row gets a row
//! of its own, joined to the next by a carry as in long addition: with B the base,
//! `B·H + L <= B·h + l` holds exactly if some whole c has `L - B·c <= l` and `H + c <= h`.

use crate::formulation::model::{Int, Model, Origin, Row, Sum, Var};

/// The base of the digits.
const BASE: Int = 1 << 10;
/// The largest weight or bound that is left whole. Times a tolerance of 1e-6, it is well below 1.
const LARGEST: Int = 1 << 17;
/// The largest value of one term that is left whole.
const LARGEST_TERM: Int = LARGEST * BASE;

impl Model {
    /// Whether these terms are *narrow*: so small that floating point can be trusted with them.
    pub(super) fn is_narrow(&self, terms: &[(Var, Int)]) -> bool {
        terms.iter().all(|&(var, weight)| {
            let (weight, upper) = (weight.abs(), self.uppers[var.0]);
            weight.max(upper) <= LARGEST && weight * upper <= LARGEST_TERM
        })
    }

    /// Makes every row [narrow](Model::is_narrow). A variable that is narrow already keeps its index and meaning.
    pub(super) fn narrow(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let higher_digits: Vec<Sum> = (0..self.uppers.len()).map(|index| self.split_variable(Var(index))).collect();
        let widen = |terms: &mut Vec<(Var, Int)>| {
            for index in 0..terms.len() {
                let (var, weight) = terms[index];
                terms.extend(higher_digits[var.0].terms.iter().map(|&(digit, place)| (digit, weight * place)));
            }
        };
        widen(&mut self.objective.terms);
        for mut row in rows {
            widen(&mut row.terms);
            if self.is_narrow(&row.terms) {
                self.rows.push(row);
                continue;
            }
            let Row { origin, low, terms, high } = row;
            let sum = Sum::weighted(terms);
            if let Some(low) = low {
                self.split_row(origin, sum.clone() * -1, -low);
            }
            if let Some(high) = high {
                self.split_row(origin, sum, high);
            }
        }
    }

    /// Leaves only the lowest digit in a large variable, and returns the value of the other digits.
    fn split_variable(&mut self, var: Var) -> Sum {
        let upper = self.uppers[var.0];
        let mut higher = Sum::default();
        if upper > LARGEST {
            self.uppers[var.0] = BASE - 1;
            for place in std::iter::successors(Some(BASE), |place| Some(place * BASE)).take_while(|&at| at <= upper) {
                higher += self.integer((upper / place).min(BASE - 1)) * place;
            }
            self.split_row(Origin::Definition, higher.clone() + var, upper);
        }
        higher
    }

    /// Requires `sum <= high`, one digit at a time.
    fn split_row(&mut self, origin: Origin, mut sum: Sum, mut high: Int) {
        let mut carry = Sum::default();
        while !self.is_narrow(&sum.terms) {
            let digits = Sum::weighted(sum.terms.iter().map(|&(var, weight)| (var, weight % BASE)));
            let excess = digits + carry - high.rem_euclid(BASE);
            let (least, most) = self.range(&excess);
            let [least, most] = [least, most].map(|value| -(-value).div_euclid(BASE));
            carry = self.integer(most - least) + least;
            self.at_most(origin, excess, carry.clone() * BASE);
            sum = Sum::weighted(sum.terms.iter().map(|&(var, weight)| (var, weight / BASE)));
            high = high.div_euclid(BASE);
        }
        self.at_most(origin, sum + carry, high);
    }
}
