//! The scores as rows: for a terminal, for the page and as CSV.

use std::fmt;
use std::io::{self, Write};

use quorate_formats::printable;
use quorate_formats::text::align;

use super::{Results, Run, Scores, Standing};
use crate::research::sheet::{self, cell};
use crate::{Objective, Status};

impl Run {
    /// Its objectives for people, without the zeros before the last.
    pub(super) fn describe_values(&self) -> String {
        let all = &self.objectives;
        let shown = all.iter().enumerate().filter(|(at, (_, value))| value.as_u64() != Some(0) || at + 1 == all.len());
        shown.map(|(_, (name, value))| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
    }

    /// Its distance, or what went wrong.
    pub(super) fn describe_result(&self) -> String {
        self.distance.as_ref().map_or_else(|| self.detail.clone(), ToString::to_string)
    }
}

impl Scores {
    pub(super) fn describe_reference(&self) -> String {
        self.error.clone().unwrap_or_else(|| cell(self.reference.as_ref()))
    }
}

impl Results {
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
    let value = |objective| run.objectives.iter().find(|(own, _)| *own == objective).map(|(_, value)| value);
    row.extend(Objective::ALL.map(value).map(cell));
    row.push(cell(run.distance.as_ref().map(|distance| distance.objective)));
    for from in [super::Baseline::Optimum, super::Baseline::Bound] {
        let distance = run.distance.as_ref().filter(|distance| distance.from == from);
        row.push(cell(distance.map(|distance| &distance.baseline)));
        row.push(cell(distance.and_then(|distance| distance.relative).map(|share| format!("{:.4}", 100.0 * share))));
    }
    row.extend([run.seconds.to_string(), run.detail.clone()]);
    row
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
    align(rows).try_for_each(|line| writeln!(f, "{line}"))
}
