//! What is proved about a problem, and how far a layout is from that.

use std::fmt;

use quorate_formats::named;
use quorate_formats::plan::{measured, parse_status, to_claim};
use quorate_formats::plan_file::{Claim, to_number};
use quorate_models::{Finding, Values};
use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::{Measured, Objective, Status};

/// The solver's best layout of a problem, as values and bounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct Reference {
    /// How far the solver got.
    pub status: Status,
    /// The objectives in order; none without a layout.
    pub objectives: Vec<Measured>,
}

named! {
    /// What a distance is measured from.
    pub enum Baseline {
        /// The proved optimum.
        Optimum = "optimum",
        /// A proved lower bound. The distance from the optimum is no larger, and may be much smaller.
        Bound = "bound",
    }
}

/// How far a legal layout is from the reference, on the first objective that is not known to be optimal.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Distance {
    /// That objective, or the last if the layout is optimal.
    pub objective: Objective,
    /// What `baseline` is.
    pub from: Baseline,
    /// The optimum or the bound.
    pub baseline: Number,
    /// The layout's value less the baseline.
    pub absolute: Number,
    /// That as a share of the baseline. There is none for a loss on `unplaced` or `reserve`, or over a baseline of 0.
    pub relative: Option<f64>,
}

impl Reference {
    /// Whether it ranks the objectives in `order`, and its status agrees with its figures.
    pub(super) fn is_for(&self, order: &[Objective]) -> bool {
        let has_layout = matches!(self.status, Status::Optimal | Status::Feasible);
        let is_sound =
            |one: &Measured| one.bound == one.value || (one.bound < one.value && self.status == Status::Feasible);
        let objectives = self.objectives.iter().map(|measured| &measured.objective);
        objectives.eq(if has_layout { order } else { &[] }) && self.objectives.iter().all(is_sound)
    }

    /// Whether a legal layout with `values` can exist if these claims are true.
    pub(super) fn allows(&self, values: &Values) -> bool {
        for &Measured { objective, value, bound } in &self.objectives {
            if values[objective] < bound || (self.status == Status::Optimal && values[objective] < value) {
                return false;
            } else if values[objective] > value {
                break;
            }
        }
        self.status != Status::Infeasible
    }

    /// The values of its own layout.
    pub(super) fn values(&self) -> Option<Values> {
        let mut values = Values::default();
        self.objectives.iter().for_each(|measured| values[measured.objective] = measured.value);
        (!self.objectives.is_empty()).then_some(values)
    }

    /// How far a legal layout with `values` is from it.
    pub fn distance(&self, values: &Values) -> Option<Distance> {
        let above = self.objectives.iter().find(|measured| values[measured.objective] > measured.bound);
        let &Measured { objective, value, bound } = above.or(self.objectives.last())?;
        let absolute = values[objective].saturating_sub(bound);
        let is_goal = !matches!(objective, Objective::Unplaced | Objective::Reserve);
        Some(Distance {
            objective,
            from: if bound == value || absolute == 0 { Baseline::Optimum } else { Baseline::Bound },
            baseline: to_number(objective, bound),
            absolute: to_number(objective, absolute),
            relative: (absolute == 0 || (is_goal && bound > 0)).then(|| absolute as f64 / bound.max(1) as f64),
        })
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { objective, from, absolute, .. } = self;
        match self.relative {
            Some(0.0) => write!(f, "optimal"),
            Some(share) => write!(f, "{:.1}% above the {}", 100.0 * share, from.name()),
            None => write!(f, "{objective} {absolute} above the {}", from.name()),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.status.name())?;
        let shown = |index: usize, measured: &Measured| measured.value > 0 || index + 1 == self.objectives.len();
        for (_, &Measured { objective, value, bound }) in
            self.objectives.iter().enumerate().filter(|&(at, one)| shown(at, one))
        {
            write!(f, ", {objective} {}", objective.format(value))?;
            if bound < value {
                write!(f, " (bound {})", objective.format(bound))?;
            }
        }
        Ok(())
    }
}

/// The form that a plan file gives the same facts.
#[derive(Serialize, Deserialize)]
struct Written {
    status: String,
    objectives: Vec<Claim<String>>,
}

impl From<Reference> for Written {
    fn from(reference: Reference) -> Self {
        Self {
            status: reference.status.name().into(),
            objectives: reference.objectives.iter().map(to_claim).map(Claim::spelt).collect(),
        }
    }
}

impl TryFrom<Written> for Reference {
    type Error = Finding;

    fn try_from(written: Written) -> Result<Self, Finding> {
        let objectives = written.objectives.iter().filter_map(measured).collect();
        Ok(Self { status: parse_status(&written.status)?, objectives })
    }
}
