//! A lower bound, with where it comes from and what it rests on.

use std::sync::Arc;

use quorate_models::{Objective, Values};
use quorate_proof::Argument;

use crate::technique::Technique;

/// Every legal layout within `ceilings` has at least `value` of `objective`.
#[derive(Clone, Debug)]
pub struct Bound {
    /// What is bounded.
    pub objective: Objective,
    /// The most of each objective that the proof assumed.
    pub ceilings: Values,
    /// `u64::MAX` says that no legal layout is within the ceilings.
    pub value: u64,
    /// The technique that proved it.
    pub source: Technique,
    /// What it rests on.
    pub evidence: Evidence,
}

/// What a bound rests on.
#[derive(Clone, Debug)]
pub enum Evidence {
    /// An argument that the verifier can check, and that a certificate takes as it is.
    Argument(Arc<Argument>),
    /// A computation or a search in whole numbers, which would have to be repeated to be checked.
    WholeNumbers,
    /// The word of HiGHS, which computes in floating point with tolerances.
    Highs,
}

impl From<Argument> for Evidence {
    fn from(argument: Argument) -> Self {
        Self::Argument(Arc::new(argument))
    }
}

impl Bound {
    /// Whether floating point could have made it wrong.
    pub fn rests_on_highs(&self) -> bool {
        matches!(self.evidence, Evidence::Highs)
    }

    /// Whether it comes with an argument that the verifier can check.
    pub(crate) fn is_argued(&self) -> bool {
        matches!(self.evidence, Evidence::Argument(_))
    }

    /// Orders bounds by value. Of two equal ones, that with the firmer evidence is the stronger.
    pub(crate) fn strength(&self) -> (u64, u8) {
        let firmness = match self.evidence {
            Evidence::Highs => 0,
            Evidence::WholeNumbers => 1,
            Evidence::Argument(_) => 2,
        };
        (self.value, firmness)
    }
}
