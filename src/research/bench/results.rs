//! The scores of all schedulers on all problems, as a table, CSV and JSON.

use std::fmt;
use std::io::{self, Write};

use serde::Serialize;

use super::{Grade, Reference, Run};
use crate::research::sheet::{self, cell};
use crate::{Objective, Status, printable};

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

    /// Its objectives for people, without the zeros before the last.
    pub(super) fn describe_values(&self) -> String {
        let all = &self.objectives.0;
        let shown = all.iter().enumerate().filter(|(at, (_, value))| value.as_u64() != Some(0) || at + 1 == all.len());
        shown.map(|(_, (name, value))| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
    }

    /// Its distance, or what went wrong.
    pub(super) fn describe_result(&self) -> String {
        self.distance.as_ref().map_or_else(|| self.detail.clone(), ToString::to_string)
    }
}

impl Scores {
    /// The scores of a problem that could not be read.
    pub fn failed(problem: &str, error: &crate::Diagnostic) -> Self {
        Self { problem: problem.into(), error: Some(error.to_string()), ..Self::default() }
    }

    pub(super) fn describe_reference(&self) -> String {
        self.error.clone().unwrap_or_else(|| cell(self.reference.as_ref()))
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

    /// The standings as cells, under a row of headings.
    pub(super) fn tabulate_standings(&self) -> Vec<[String; 6]> {
        let heading = |from, status| format!("median above the {from} ({})", self.with_status(status).count());
        let percent = |share: Option<f64>| share.map_or("-".into(), |share| format!("{:.1}%", 100.0 * share));
        let (optimum, bound) = (heading("optimum", Status::Optimal), heading("bound", Status::Feasible));
        let row = |own: Standing| {
            let of_all = |count| format!("{count} of {}", own.runs);
            let (optimum, bound) = (percent(own.median_from_optimum), percent(own.median_from_bound));
            [
                own.scheduler.clone(),
                of_all(own.legal),
                of_all(own.optimal),
                optimum,
                bound,
                format!("{:.3}", own.seconds),
            ]
        };
        let headings = ["scheduler", "legal", "optimal", &optimum, &bound, "seconds"].map(String::from);
        [headings].into_iter().chain(self.standings().into_iter().map(row)).collect()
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

    /// Writes one row for each run. Distances from an optimum and from a bound have columns of their own.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let last =
            ["objective", "optimum", "percent_above_optimum", "bound", "percent_above_bound", "seconds", "detail"];
        let headings =
            ["problem", "scheduler", "grade"].into_iter().chain(Objective::ALL.map(Objective::name)).chain(last);
        let headings: Vec<String> = headings.map(String::from).collect();
        let width = headings.len();
        let rows = self.problems.iter().flat_map(|scores| {
            let failure = scores.error.iter().map(move |error| {
                let mut row = vec![String::new(); width];
                (row[0], row[2], row[width - 1]) = (scores.problem.clone(), "error".into(), error.clone());
                row
            });
            failure.chain(scores.runs.iter().map(|run| list_cells(&scores.problem, run)))
        });
        sheet::write(out, [headings].into_iter().chain(rows))
    }
}

fn list_cells(problem: &str, run: &Run) -> Vec<String> {
    let mut row = vec![problem.into(), run.scheduler.clone(), run.grade.name().into()];
    row.extend(Objective::ALL.map(|objective| cell(run.objectives.get(objective.name()))));
    row.push(cell(run.distance.as_ref().map(|distance| distance.objective)));
    for from in [super::Baseline::Optimum, super::Baseline::Bound] {
        let distance = run.distance.as_ref().filter(|distance| distance.from == from);
        row.push(cell(distance.map(|distance| &distance.baseline)));
        row.push(cell(distance.and_then(|distance| distance.relative).map(|share| format!("{:.4}", 100.0 * share))));
    }
    row.extend([run.seconds.to_string(), run.detail.clone()]);
    row
}

fn find_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2])).filter(|median| median.is_finite())
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:", printable(&self.problem))?;
        self.describe_reference().lines().try_for_each(|line| writeln!(f, " {}", printable(line)))?;
        let row = |run: &Run| {
            let (name, time) = (format!("  {}", run.scheduler), format!("{:.3} s", run.seconds));
            [name, run.grade.name().into(), time, run.describe_values(), run.describe_result()]
        };
        write_table(f, &self.runs.iter().map(row).collect::<Vec<_>>())
    }
}

/// The standings. Each of the `problems` shows its own runs.
impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_table(f, &self.tabulate_standings())
    }
}

fn write_table<const N: usize>(f: &mut fmt::Formatter, rows: &[[String; N]]) -> fmt::Result {
    let measure = |column: usize| rows.iter().map(|row| printable(&row[column]).chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| measure(column).min(60));
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}", printable(cell))).collect();
        writeln!(f, "{}", cells.join("  ").trim_end())
    })
}
