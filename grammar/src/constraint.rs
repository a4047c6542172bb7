//! A compiled expression and its evaluation.

use std::ops::{BitAndAssign, BitOrAssign, BitXorAssign};

use crate::{Comparison, Operator};

/// Service Fabric evaluates an expression twice, and each pass takes the other's comparisons as true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Binds every replica; skips `^P` and `!^P`.
    Ordinary,
    /// Binds primaries; reads only `^P` and `!^P`.
    Primary,
}

impl Pass {
    /// Whether this pass looks at `comparison`.
    pub fn reads(self, comparison: &Comparison) -> bool {
        match comparison.operator {
            Operator::Directive => false,
            Operator::PrimaryPrefix | Operator::PrimaryNotPrefix => self == Self::Primary,
            _ => self == Self::Ordinary,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Term {
    /// An index into the constraint's comparisons.
    Comparison(usize),
    True,
    Not(Box<Term>),
    /// Like `Any`, it is never empty.
    All(Vec<Term>),
    Any(Vec<Term>),
}

/// A placement expression, ready to test nodes.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) root: Term,
}

impl Constraint {
    /// Every comparison, left to right.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// Whether the expression has a `^P` or `!^P`.
    pub fn binds_primaries(&self) -> bool {
        self.comparisons.iter().any(|comparison| Pass::Primary.reads(comparison))
    }

    /// Whether the outermost operator is an unbracketed `||`.
    pub fn is_alternative(&self) -> bool {
        matches!(&self.root, Term::Any(terms) if terms.len() > 1)
    }

    /// The upper-cased first letter of the leftmost `name ~ value`; Service Fabric reads no more of it.
    pub fn directive(&self, name: &str) -> Option<char> {
        let is_named = |c: &&Comparison| c.operator == Operator::Directive && c.property == name;
        let letter = self.comparisons.iter().find(is_named)?.constant.chars().next()?;
        Some(letter.to_ascii_uppercase())
    }

    /// Tests one node. A missing property or a type error anywhere fails it.
    pub fn matches<'a>(&self, pass: Pass, property: impl Fn(&str) -> Option<&'a str>) -> bool {
        let mut failed = false;
        let holds = self.evaluate(pass, &true, &mut |comparison| {
            let result = property(&comparison.property).and_then(|value| comparison.test(value));
            failed |= result.is_none();
            result.unwrap_or(false)
        });
        holds && !failed
    }

    /// Combines the results of `test` over any Boolean algebra, such as sets of nodes.
    ///
    /// `test` sees every comparison of the pass, with no short circuit. The caller must then take
    /// out whatever met a missing property or a type error.
    pub fn evaluate<T>(&self, pass: Pass, everything: &T, test: &mut impl FnMut(&Comparison) -> T) -> T
    where
        T: Clone + BitAndAssign + BitOrAssign + BitXorAssign,
    {
        let mut leaf = |index: usize| match &self.comparisons[index] {
            comparison if pass.reads(comparison) => test(comparison),
            _ => everything.clone(),
        };
        self.root.evaluate(everything, &mut leaf)
    }
}

impl Term {
    fn evaluate<T>(&self, everything: &T, leaf: &mut impl FnMut(usize) -> T) -> T
    where
        T: Clone + BitAndAssign + BitOrAssign + BitXorAssign,
    {
        let (mut result, terms) = match self {
            Self::Comparison(index) => return leaf(*index),
            Self::Not(term) => {
                let mut result = term.evaluate(everything, leaf);
                result ^= everything.clone();
                return result;
            }
            Self::True => return everything.clone(),
            Self::All(terms) | Self::Any(terms) => (terms[0].evaluate(everything, leaf), &terms[1..]),
        };
        for term in terms {
            let next = term.evaluate(everything, leaf);
            if matches!(self, Self::All(_)) { result &= next } else { result |= next }
        }
        result
    }
}
