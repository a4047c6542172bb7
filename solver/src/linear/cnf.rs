//! A linear model as clauses, through rustsat's encodings.
//!
//! Stored certificates cite these clauses by number, so the constants here are part of their format and not for tuning.

use rustsat::OutOfMemory;
use rustsat::encodings::CollectClauses;
use rustsat::encodings::am1::{self, Encode as _};
use rustsat::encodings::card::{BoundUpper, Totalizer};
use rustsat::instances::{BasicVarManager, ManageVars};
use rustsat::types::{Clause, Lit};
use varisat::{CnfFormula, ExtendFormula};

use super::adder;
use super::halt::Halt;
use crate::formulation::model::{Int, Model, Origin, Var};
use crate::parameters::linear::MOST_CLAUSES_TO_SOLVE;

/// The most clauses of any formula. Stored certificates may rest on one that large.
pub(super) const MOST_CLAUSES: usize = 6_000_000;
/// An at-most-one constraint on up to this many literals gets a clause for each pair.
const MOST_PAIRWISE: usize = 6;
/// The highest count that is written in unary, as a totalizer.
const MOST_IN_UNARY: u128 = 64;
/// A totalizer repeats each literal by its weight, so it is used only while the mean weight is at most this.
const MOST_MEAN_WEIGHT: u128 = 8;

/// Each selector literal, with the index of its row.
pub(super) type Selectors = Vec<(varisat::Lit, usize)>;

pub(super) struct Cnf {
    pub(super) formula: CnfFormula,
    /// The binary digits of each variable of the model, lowest first.
    bits: Vec<Vec<Lit>>,
}

impl Cnf {
    pub(super) fn new(model: &Model, most: usize, is_over: &dyn Fn() -> bool) -> Result<Self, Halt> {
        Self::write(model, &[], false, most, is_over).map(|(cnf, _)| cnf)
    }

    /// varisat tries `false` first, so the digits that are 1 in `start` are negated: it then begins its search there.
    pub(super) fn starting_at(model: &Model, start: &[(Var, u32)], is_over: &dyn Fn() -> bool) -> Result<Self, Halt> {
        Self::write(model, start, false, MOST_CLAUSES_TO_SOLVE, is_over).map(|(cnf, _)| cnf)
    }

    /// A formula in which each row of a rule holds only if its selector is true.
    pub(super) fn with_selectors(model: &Model, is_over: &dyn Fn() -> bool) -> Result<(Self, Selectors), Halt> {
        Self::write(model, &[], true, MOST_CLAUSES_TO_SOLVE, is_over)
    }

    fn write(
        model: &Model,
        start: &[(Var, u32)],
        has_selectors: bool,
        most: usize,
        is_over: &dyn Fn() -> bool,
    ) -> Result<(Self, Selectors), Halt> {
        let mut writer =
            Writer { clauses: Clauses { most, ..Clauses::default() }, variables: BasicVarManager::default() };
        let mut new_bits =
            |upper: Int| (0..Int::BITS - upper.leading_zeros()).map(|_| writer.variables.new_lit()).collect();
        let mut bits: Vec<Vec<Lit>> = model.uppers.iter().map(|&upper| new_bits(upper)).collect();
        for &(var, value) in start {
            let ones = bits[var.0].iter_mut().enumerate().filter(|(place, _)| value >> place & 1 == 1);
            ones.for_each(|(_, bit)| *bit = !*bit);
        }
        let expand = |terms: &[(Var, Int)], sign: Int| {
            let digits = |&(var, weight): &(Var, Int)| {
                bits[var.0].iter().enumerate().map(move |(place, &bit)| (bit, (sign * weight) << place))
            };
            terms.iter().flat_map(digits).collect()
        };
        for (index, &upper) in model.uppers.iter().enumerate().filter(|&(_, &upper)| upper > 1) {
            writer.at_most(expand(&[(Var(index), 1)], 1), upper)?;
        }
        let mut selectors = Vec::new();
        for (index, row) in model.rows.iter().enumerate() {
            if is_over() {
                return Err(Halt::Stopped);
            }
            let has_selector = has_selectors && matches!(row.origin, Origin::Rule(_));
            writer.clauses.selector = has_selector.then(|| writer.variables.new_lit());
            selectors.extend(writer.clauses.selector.map(|selector| (convert(selector), index)));
            row.high.map(|high| writer.at_most(expand(&row.terms, 1), high)).transpose()?;
            row.low.map(|low| writer.at_most(expand(&row.terms, -1), -low)).transpose()?;
        }
        let mut formula = writer.clauses.formula;
        formula.set_var_count(writer.variables.n_used() as usize);
        Ok((Self { formula, bits }, selectors))
    }

    /// The literals that spell `var` in binary, lowest digit first.
    pub(super) fn bits(&self, var: Var) -> impl DoubleEndedIterator<Item = varisat::Lit> {
        self.bits[var.0].iter().map(|&bit| convert(bit))
    }

    /// The value of each variable of the model, given that of each variable of the formula.
    pub(super) fn values(&self, is_true: &[bool]) -> Vec<Int> {
        let digit = |bit: varisat::Lit| Int::from(is_true[bit.index()] == bit.is_positive());
        (0..self.bits.len()).map(|var| self.bits(Var(var)).rfold(0, |value, bit| 2 * value + digit(bit))).collect()
    }
}

fn convert(literal: Lit) -> varisat::Lit {
    varisat::Lit::from_index(literal.vidx(), literal.is_pos())
}

#[derive(Default)]
struct Clauses {
    formula: CnfFormula,
    most: usize,
    /// While there is one, each new clause holds only if it is true.
    selector: Option<Lit>,
}

impl CollectClauses for Clauses {
    fn n_clauses(&self) -> usize {
        self.formula.len()
    }

    fn extend_clauses<T: IntoIterator<Item = Clause>>(&mut self, clauses: T) -> Result<(), OutOfMemory> {
        for clause in clauses {
            if self.formula.len() >= self.most {
                return Err(OutOfMemory::ExternalApi);
            }
            let literals = clause.into_iter().chain(self.selector.map(|selector| !selector));
            self.formula.add_clause(&literals.map(convert).collect::<smallvec::SmallVec<[_; 4]>>());
        }
        Ok(())
    }
}

struct Writer {
    clauses: Clauses,
    variables: BasicVarManager,
}

impl Writer {
    fn at_most(&mut self, terms: Vec<(Lit, Int)>, high: Int) -> Result<(), Halt> {
        let written = self.write_at_most(terms, high);
        written.map_err(|_| Halt::TooLarge(format!("its formula has more than {} clauses", self.clauses.most)))
    }

    /// Picks the encoding that propagates best among those that stay small.
    fn write_at_most(&mut self, terms: Vec<(Lit, Int)>, high: Int) -> Result<(), OutOfMemory> {
        let (clauses, variables) = (&mut self.clauses, &mut self.variables);
        let Ok(high) = u128::try_from(high - terms.iter().map(|&(_, weight)| weight.min(0)).sum::<Int>()) else {
            return clauses.add_clause(Clause::new());
        };
        let positive =
            |(literal, weight): (Lit, Int)| (if weight < 0 { !literal } else { literal }, weight.unsigned_abs());
        let (terms, heavy): (Vec<_>, Vec<_>) = terms.into_iter().map(positive).partition(|&(_, weight)| weight <= high);
        clauses.extend_clauses(heavy.into_iter().map(|(literal, _)| Clause::from([!literal])))?;
        let weights = terms.iter().map(|&(_, weight)| weight);
        let total: u128 = weights.clone().sum();
        let Some(lightest) = weights.clone().min().filter(|_| total > high) else { return Ok(()) };
        let literals = terms.iter().map(|&(literal, _)| literal);
        let unit = if weights.clone().all(|weight| weight % lightest == 0) { lightest } else { 1 };
        if total - lightest <= high {
            clauses.add_clause(literals.map(|literal| !literal).collect())
        } else if 2 * lightest > high && terms.len() <= MOST_PAIRWISE {
            am1::Pairwise::from_iter(literals).encode(clauses, variables)
        } else if 2 * lightest > high {
            am1::Ladder::from_iter(literals).encode(clauses, variables)
        } else if high.min(total - high) / unit <= MOST_IN_UNARY
            && total / unit <= MOST_MEAN_WEIGHT * terms.len() as u128
        {
            let repeated = |&(literal, weight): &(Lit, u128)| std::iter::repeat_n(literal, (weight / unit) as usize);
            let (mut counter, most) = (Totalizer::from_iter(terms.iter().flat_map(repeated)), (high / unit) as usize);
            counter.encode_ub(most..=most, clauses, variables)?;
            let units = counter.enforce_ub(most).expect("the bound has just been encoded");
            clauses.extend_clauses(units.into_iter().map(|literal| Clause::from([literal])))
        } else {
            adder::write_at_most(&terms, high, clauses, variables)
        }
    }
}
