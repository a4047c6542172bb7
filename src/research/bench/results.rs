//! The scores of all schedulers on all problems, and each scheduler's standing.

use std::io::{self, Write};

use serde::Serialize;

use super::{Grade, Reference, Run};
use crate::Status;

/// Every scheduler's run on one problem.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scores {
    /// The problem's name.
    pub problem: String,
    /// What the solver found and proved.
    pub reference: Option<Reference>,
    /// Whether the reference was known before this run.
    pub cached: bool,
    /// One run for each scheduler; none if the problem could not be read.
    pub runs: Vec<Run>,
    /// Why the problem could not be read or solved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Why the reference could not be cached.
    #[serde(skip)]
    pub warning: Option<String>,
}

/// One scheduler over all problems. In a median, a run without a relative distance counts as the furthest.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    /// The scheduler's name.
    pub scheduler: String,
    /// How many problems it was run on.
    pub runs: usize,
    /// How many of its runs are graded legal.
    pub legal: usize,
    /// How many are proved optimal.
    pub optimal: usize,
    /// The median relative distance on the problems whose optimum is proved.
    pub median_from_optimum: Option<f64>,
    /// The median relative distance on the problems that have only a bound.
    pub median_from_bound: Option<f64>,
    /// Its time in all.
    pub seconds: f64,
}

/// The scores on a set of problems.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// The problems, each with the same schedulers in the same order.
    pub problems: Vec<Scores>,
}

impl Run {
    pub(super) fn relative_distance(&self) -> f64 {
        self.distance.as_ref().and_then(|distance| distance.relative).unwrap_or(f64::INFINITY)
    }
}

impl Scores {
    /// The scores of a problem that could not be read.
    pub fn failed(problem: &str, error: &crate::Diagnostic) -> Self {
        Self { problem: problem.into(), error: Some(error.to_string()), ..Self::default() }
    }
}

impl Results {
    /// Each scheduler's figures over all problems.
    pub fn standings(&self) -> Vec<Standing> {
        let stand = |(index, first): (usize, &Run)| {
            let runs = || self.problems.iter().filter_map(|scores| scores.runs.get(index));
            let median = |status| {
                find_median(self.with_status(status).map(|scores| scores.runs[index].relative_distance()).collect())
            };
            Standing {
                scheduler: first.scheduler.clone(),
                runs: runs().count(),
                legal: runs().filter(|run| run.grade == Grade::Legal).count(),
                optimal: runs().filter(|run| run.relative_distance() == 0.0).count(),
                median_from_optimum: median(Status::Optimal),
                median_from_bound: median(Status::Feasible),
                seconds: (runs().map(|run| run.seconds).sum::<f64>() * 1e6).round() / 1e6,
            }
        };
        let scored = self.problems.iter().find(|scores| !scores.runs.is_empty());
        scored.iter().flat_map(|scores| scores.runs.iter().enumerate().map(stand)).collect()
    }

    pub(super) fn with_status(&self, status: Status) -> impl Iterator<Item = &Scores> {
        self.problems.iter().filter(move |scores| scores.reference.as_ref().is_some_and(|known| known.status == status))
    }

    /// Writes `{"version": 1, "schedulers": […], "problems": […]}`.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct File<'a> {
            version: u32,
            schedulers: Vec<Standing>,
            problems: &'a [Scores],
        }
        quorate_formats::json::write(
            out,
            &File { version: 1, schedulers: self.standings(), problems: &self.problems },
            3,
        )
    }
}

fn find_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2])).filter(|median| median.is_finite())
}
