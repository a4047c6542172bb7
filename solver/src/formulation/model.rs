//! A linear model in whole numbers: bounded variables, and rows that know where they come from.

use std::ops::{Add, AddAssign, Mul, Sub};

use num_integer::Integer;
use quorate_models::{Objective, Violation};

/// Wide enough for any load times any factor.
pub(crate) type Int = i128;

/// A variable, by index. It takes the whole numbers from 0 to its upper bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Var(pub(crate) usize);

/// A weighted sum of variables, plus a constant.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sum {
    pub(crate) terms: Vec<(Var, Int)>,
    pub(crate) constant: Int,
}

/// Why a row is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A layout that breaks the row has this violation.
    Rule(Violation),
    /// The row measures this objective, or holds it under its ceiling.
    Objective(Objective),
    /// The row only gives an auxiliary variable its meaning.
    Definition,
}

/// `low <= terms <= high`, with each variable at most once. A side that always holds is `None`.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) origin: Origin,
    pub(crate) low: Option<Int>,
    pub(crate) terms: Vec<(Var, Int)>,
    pub(crate) high: Option<Int>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Model {
    /// The upper bound of each variable.
    pub(crate) uppers: Vec<Int>,
    pub(crate) rows: Vec<Row>,
    /// What to minimise.
    pub(crate) objective: Sum,
    /// Whether some row cannot hold, whatever the others say.
    pub(crate) is_contradictory: bool,
}

impl Model {
    pub(crate) fn variable(&mut self, upper: impl Into<Int>) -> Var {
        self.uppers.push(upper.into());
        Var(self.uppers.len() - 1)
    }

    /// A new variable, as a sum.
    pub(crate) fn integer(&mut self, upper: impl Into<Int>) -> Sum {
        self.variable(upper).into()
    }

    /// How many terms the rows have in all.
    pub(crate) fn term_count(&self) -> usize {
        self.rows.iter().map(|row| row.terms.len()).sum()
    }

    /// The lowest and the highest value that the variables' bounds allow `sum`.
    pub(crate) fn range(&self, sum: &Sum) -> (Int, Int) {
        sum.terms.iter().fold((sum.constant, sum.constant), |(least, most), &(var, weight)| {
            let extreme = weight * self.uppers[var.0];
            (least + extreme.min(0), most + extreme.max(0))
        })
    }

    /// Requires `left <= right`.
    pub(crate) fn at_most(&mut self, origin: impl Into<Origin>, left: impl Into<Sum>, right: impl Into<Sum>) {
        self.require(origin.into(), None, left.into() - right, Some(0));
    }

    /// Requires `low <= sum <= high`.
    pub(crate) fn between(&mut self, origin: impl Into<Origin>, low: impl Into<Int>, sum: Sum, high: impl Into<Int>) {
        self.require(origin.into(), Some(low.into()), sum, Some(high.into()));
    }

    /// Adds the row in lowest terms, unless it always holds.
    pub(crate) fn require(&mut self, origin: Origin, low: Option<Int>, mut sum: Sum, high: Option<Int>) {
        self.simplify(&mut sum);
        let (least, most) = self.range(&sum);
        let (low, high) = (low.filter(|&low| low > least), high.filter(|&high| high < most));
        if low.is_none() && high.is_none() {
            return;
        }
        self.is_contradictory |= low.unwrap_or(least) > high.unwrap_or(most);
        let divisor = sum.reduce();
        let low = low.map(|low| -(sum.constant - low).div_euclid(divisor));
        let high = high.map(|high| (high - sum.constant).div_euclid(divisor));
        self.rows.push(Row { origin, low, terms: sum.terms, high });
    }

    /// Merges the terms of each variable, and drops those that are always zero.
    pub(crate) fn simplify(&self, sum: &mut Sum) {
        sum.terms.sort_by_key(|&(var, _)| var);
        sum.terms.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            if is_same {
                earlier.1 += later.1;
            }
            is_same
        });
        sum.terms.retain(|&(var, weight)| weight != 0 && self.uppers[var.0] > 0);
    }
}

impl Sum {
    /// The plain sum of `variables`.
    pub(crate) fn of(variables: impl IntoIterator<Item = Var>) -> Self {
        Self::weighted(variables.into_iter().map(|var| (var, 1)))
    }

    pub(crate) fn weighted(terms: impl IntoIterator<Item = (Var, Int)>) -> Self {
        Self { terms: terms.into_iter().filter(|&(_, weight)| weight != 0).collect(), constant: 0 }
    }

    /// The opposite of a sum that is 0 or 1.
    pub(crate) fn negated(&self) -> Self {
        Self::from(1) - self
    }

    /// Divides the weights, but not the constant, by their greatest common divisor, and returns that.
    pub(crate) fn reduce(&mut self) -> Int {
        let mut divisor = 0;
        for &(_, weight) in &self.terms {
            divisor = weight.gcd(&divisor);
            if divisor == 1 {
                return 1;
            }
        }
        self.terms.iter_mut().for_each(|(_, weight)| *weight /= divisor);
        divisor.max(1)
    }
}

impl From<Violation> for Origin {
    fn from(violation: Violation) -> Self {
        Self::Rule(violation)
    }
}

impl From<Objective> for Origin {
    fn from(objective: Objective) -> Self {
        Self::Objective(objective)
    }
}

impl From<Var> for Sum {
    fn from(var: Var) -> Self {
        Self::of([var])
    }
}

impl From<Int> for Sum {
    fn from(constant: Int) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<&Sum> for Sum {
    fn from(sum: &Sum) -> Self {
        sum.clone()
    }
}

impl<T: Into<Sum>> AddAssign<T> for Sum {
    fn add_assign(&mut self, other: T) {
        let other = other.into();
        self.terms.extend(other.terms);
        self.constant += other.constant;
    }
}

impl<T: Into<Sum>> Add<T> for Sum {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        self += other;
        self
    }
}

impl<T: Into<Sum>> Sub<T> for Sum {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + other.into() * -1
    }
}

impl<T: Into<Int>> Mul<T> for Sum {
    type Output = Self;

    fn mul(mut self, factor: T) -> Self {
        let factor = factor.into();
        self.terms.iter_mut().for_each(|(_, weight)| *weight *= factor);
        self.constant *= factor;
        self
    }
}
