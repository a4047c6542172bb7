//! The library's calls, on `problem.json` in the current folder.

use std::io::{Write, stderr};
use std::time::{Duration, Instant};

use anyhow::Result;
use quorate::{Fit, Options, Plan, Source};

pub(crate) fn time_calls(time_limit: Duration) -> Result<()> {
    let problem = time("load", || quorate::load(["problem.json"]))??.problem;
    let plan = time("solve", || quorate::solve(&problem, &Options { time_limit, ..Options::default() }))??;
    let source = Source::new("plan.json", time("to_json", || plan.to_json(&problem))?);
    time("summarize_plan", || quorate::summarize_plan(&problem, &plan))?;
    if plan.layout.is_some() {
        time("from_json", || Plan::from_json(&problem, &source, Fit::Exact))??;
        time("check_plan", || quorate::check_plan(&problem, &plan))??;
    }
    Ok(())
}

fn time<T>(name: &str, call: impl FnOnce() -> T) -> Result<T> {
    let started = Instant::now();
    let result = std::hint::black_box(call());
    write!(stderr(), "{name} {:.3} s  ", started.elapsed().as_secs_f64())?;
    Ok(result)
}
