//! The results as one HTML page, with performance profiles after Dolan and Moré.

use std::io::{self, Write};

use askama::Template;

use super::{Grade, Results, Run, Scores};
use crate::Status;

/// The plot's size in the page's SVG units.
const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 200.0;

#[derive(Template)]
#[template(path = "bench.html")]
struct Page<'a> {
    problems: &'a [Scores],
    standings: Vec<[String; 6]>,
    profiles: Vec<Profile>,
}

/// For each scheduler, the share of problems on which it is within each factor.
struct Profile {
    title: &'static str,
    axis: &'static str,
    problems: usize,
    /// An SVG path for each scheduler.
    curves: Vec<String>,
    ticks: Vec<(f64, String)>,
}

impl Results {
    /// Writes a page that needs no other file and runs no script.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let quality = |status| {
            let factors = |scores: &Scores| scores.runs.iter().map(|run| 1.0 + run.relative_distance()).collect();
            self.with_status(status).map(factors).collect()
        };
        let times = self.problems.iter().filter(|scores| !scores.runs.is_empty()).map(compare_times).collect();
        let profiles = [
            Profile::new("Distance from the optimum", "times the proved optimum", quality(Status::Optimal)),
            Profile::new(
                "Distance from the bound",
                "times the bound, where no optimum is proved",
                quality(Status::Feasible),
            ),
            Profile::new("Time to a legal layout", "times the fastest scheduler's time", times),
        ];
        let profiles = profiles.into_iter().flatten().collect();
        Page { problems: &self.problems, standings: self.tabulate_standings(), profiles }.write_into(out)
    }
}

fn compare_times(scores: &Scores) -> Vec<f64> {
    let time = |run: &Run| if run.grade == Grade::Legal { run.seconds.max(1e-6) } else { f64::INFINITY };
    let fastest = scores.runs.iter().map(time).fold(f64::MAX, f64::min);
    scores.runs.iter().map(|run| time(run) / fastest).collect()
}

impl Profile {
    /// `factors` has a row for each problem, with each scheduler's factor: from 1 up, infinite for a failure.
    fn new(title: &'static str, axis: &'static str, factors: Vec<Vec<f64>>) -> Option<Self> {
        let highest = factors.iter().flatten().copied().filter(|factor| factor.is_finite()).fold(1.1, f64::max);
        let to_x = |factor: f64| WIDTH * factor.ln() / (1.05 * highest.ln());
        let draw = |scheduler: usize| {
            let mut own: Vec<_> =
                factors.iter().map(|row| row[scheduler]).filter(|factor| factor.is_finite()).collect();
            own.sort_by(f64::total_cmp);
            let to_y = |passed: usize| HEIGHT * (1.0 - passed as f64 / factors.len() as f64);
            let steps =
                own.iter().zip(1..).map(|(&factor, passed)| format!("H{:.1}V{:.1}", to_x(factor), to_y(passed)));
            format!("M0 {HEIGHT}{}H{WIDTH}", steps.collect::<String>())
        };
        let curves = (0..factors.first()?.len()).map(draw).collect();
        let mut ticks = vec![(0.0, "1".to_owned())];
        for factor in
            [1.02, 1.05, 1.1, 1.2, 1.5, 2.0, 3.0, 5.0].into_iter().chain((1..10).map(|power| 10f64.powi(power)))
        {
            let x = to_x(factor).round();
            if x <= WIDTH && ticks.last().is_some_and(|(last, _)| x - last >= WIDTH / 9.0) {
                ticks.push((x, factor.to_string()));
            }
        }
        Some(Self { title, axis, problems: factors.len(), curves, ticks })
    }
}
