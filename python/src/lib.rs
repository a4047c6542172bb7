//! The native half of the Python package. Everything crosses as JSON, so the library's own types decide its form.

mod batch;
mod input;
mod interrupt;

use std::fmt::Display;
use std::path::PathBuf;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use quorate::formats::pace::time_to_write;
use quorate::models::description;
use quorate::operate::{self, SizeError, SizeOptions, Survive, TradeoffError, WhatIf};
use quorate::research::Settings;
use quorate::research::bench::Bench;
use quorate::{Fallback, Fit, Layout, Options, Plan, describe_outage};

use input::{Input, Inputs, Problem};
use interrupt::run_interruptibly;

/// A large problem is millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(quorate, InputError, PyValueError, "Bad input, with file, place and cause.");

/// The values of `--down`, `--drain` and `--add-nodes`.
type Changes = (Vec<String>, Vec<String>, Vec<String>);

/// A result's JSON, and the warnings about its input.
type Reply = (String, Vec<String>);

fn refuse(error: impl Display) -> PyErr {
    InputError::new_err(error.to_string())
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(refuse)
}

fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(refuse)
}

fn read_options(settings: &str) -> PyResult<Options> {
    parse::<Settings>(settings)?.apply(Options::untimed()).map_err(refuse)
}

/// The flags among `settings` that replace the problem file's.
fn read_problem_settings(settings: &str) -> PyResult<description::Settings> {
    parse::<Settings>(settings)?.for_problem().map_err(refuse)
}

/// `problem` with the `changes` and the `settings` of a call, and both as a plan records them.
fn suppose(
    problem: quorate::Problem,
    (down, drain, add_nodes): Changes,
    settings: description::Settings,
    options: &Options,
) -> PyResult<(quorate::Problem, WhatIf)> {
    let what_if = WhatIf { settings, ..WhatIf::new(&problem.description, &down, &drain, &add_nodes).map_err(refuse)? };
    let what_if = what_if.keeping_seeds(&problem.description, &options.minimize);
    Ok((what_if.apply(problem).map_err(refuse)?, what_if))
}

/// Freeing a large problem takes a while, and Python can load the reply meanwhile.
fn drop_later(value: impl Send + 'static) -> PyResult<()> {
    Ok(std::thread::Builder::new().spawn(move || drop(value)).map(drop)?)
}

#[pyfunction]
fn load(py: Python, inputs: Inputs) -> PyResult<(Problem, Vec<String>)> {
    run_interruptibly(py, Options::default(), move |_| {
        inputs.load().map(|(problem, warnings)| (Problem(problem), warnings))
    })
}

#[pyfunction]
fn import_files(py: Python, inputs: Inputs) -> PyResult<Reply> {
    run_interruptibly(py, Options::default(), move |_| {
        let (problem, warnings) = inputs.load()?;
        let text = to_json(&*problem.description)?;
        drop_later(problem).map(|()| (text, warnings))
    })
}

#[pyfunction]
fn generate(py: Python, family: &str, nodes: usize, partitions: usize, seed: u64) -> PyResult<Reply> {
    let family = family.parse().map_err(refuse)?;
    run_interruptibly(py, Options::default(), move |_| {
        Ok((to_json(&quorate::generate(family, nodes, partitions, seed).map_err(refuse)?)?, Vec::new()))
    })
}

#[pyfunction]
fn solve(
    py: Python,
    inputs: Inputs,
    warm_start: Option<Input>,
    changes: Changes,
    best_effort: bool,
    settings: &str,
) -> PyResult<Reply> {
    let (started, given) = (std::time::Instant::now(), read_problem_settings(settings)?);
    run_interruptibly(py, read_options(settings)?, move |mut options| {
        let (problem, mut warnings) = inputs.load()?;
        let (problem, what_if) = suppose(problem, changes, given, &options)?;
        quorate::check_objectives(&problem, &options).map_err(refuse)?;
        if let Some(plan) = warm_start {
            options.warm_start = Plan::from_json(&problem, &plan.read()?, Fit::Loose).map_err(refuse)?.layout;
        }
        options.fit_to(&problem);
        options.shorten(started.elapsed(), time_to_write(&problem));
        let plan = quorate::solve_with(&problem, &options, Fallback { best_effort, ..Fallback::default() });
        let plan = Plan { what_if, ..plan.map_err(|error| PyRuntimeError::new_err(error.to_string()))? };
        warnings.extend(describe_outage(&problem));
        let text = plan.to_json(&problem);
        drop_later((problem, plan)).map(|()| (text, warnings))
    })
}

/// The curve, and if `with_plans` the plan of each of its points.
#[pyfunction]
fn tradeoff(
    py: Python,
    inputs: Inputs,
    budgets: &str,
    changes: Changes,
    with_plans: bool,
    settings: &str,
) -> PyResult<(Reply, Vec<String>)> {
    let (budgets, given) = (parse::<Vec<u64>>(budgets)?, read_problem_settings(settings)?);
    run_interruptibly(py, read_options(settings)?, move |options| {
        let (problem, mut warnings) = inputs.load()?;
        let (problem, what_if) = suppose(problem, changes, given, &options)?;
        let curve = operate::tradeoff(&problem, &budgets, &options).map_err(|error| match error {
            TradeoffError::Invalid(error) => refuse(error),
            TradeoffError::Solver(error) => PyRuntimeError::new_err(error.to_string()),
        })?;
        let plans = curve.points.iter().filter(|_| with_plans).map(|point| {
            point.plan(&problem, &what_if, &options).map(|(limited, plan)| plan.to_json(&limited)).map_err(refuse)
        });
        warnings.extend(describe_outage(&problem));
        Ok(((operate::tradeoff_to_json(&curve), warnings), plans.collect::<PyResult<_>>()?))
    })
}

/// The arguments of `size` that no other call has.
#[derive(serde::Deserialize)]
struct SizeRequest {
    survive: Vec<String>,
    growth: Vec<String>,
    allow_shuffle: bool,
    allow_fewer_domains: bool,
    highest_first: bool,
}

/// The sizing, and with a fleet the resized problem and the plan.
#[pyfunction]
fn size(py: Python, inputs: Inputs, request: &str, changes: Changes, settings: &str) -> PyResult<(Reply, Vec<String>)> {
    let SizeRequest { survive, growth, allow_shuffle, allow_fewer_domains, highest_first } = parse(request)?;
    let (survive, given) = (Survive::parse_all(&survive).map_err(refuse)?, read_problem_settings(settings)?);
    let growth = growth.iter().map(|text| text.parse()).collect::<Result<_, String>>().map_err(refuse)?;
    run_interruptibly(py, read_options(settings)?, move |solver| {
        let (problem, mut warnings) = inputs.load()?;
        let (problem, what_if) = suppose(problem, changes, given, &solver)?;
        quorate::check_objectives(&problem, &solver).map_err(refuse)?;
        let options = SizeOptions { survive, growth, allow_shuffle, allow_fewer_domains, highest_first, solver };
        let sizing = operate::size(&problem, &options).map_err(|error| match error {
            SizeError::Invalid(error) => refuse(error),
            SizeError::Solver(error) => PyRuntimeError::new_err(error.to_string()),
        })?;
        let mut files = Vec::new();
        if let Some(fleet) = &sizing.fleet {
            let (changed, plan) = fleet.plan(&problem, &what_if).map_err(refuse)?;
            files = vec![to_json(&fleet.describe(&problem).map_err(refuse)?)?, plan.to_json(&changed)];
        }
        warnings.extend(describe_outage(&problem));
        Ok(((operate::sizing_to_json(&problem, &sizing), warnings), files))
    })
}

#[pyfunction]
fn check(py: Python, inputs: Inputs, plan: Option<Input>, settings: &str) -> PyResult<Reply> {
    let given = read_problem_settings(settings)?;
    run_interruptibly(py, read_options(settings)?, move |options| {
        let (problem, mut warnings) = inputs.load()?;
        let (problem, mut verdict) = if let Some(plan) = plan {
            let (problem, mut plan) = quorate::read_plan(problem, &plan.read()?, Fit::ToCheck).map_err(refuse)?;
            let problem = plan.reframe(problem, given).map_err(refuse)?;
            plan.max_move_cost = options.max_move_cost.or(plan.max_move_cost);
            let verdict = quorate::check_plan(&problem, &plan).map_err(refuse)?;
            (problem, verdict)
        } else {
            let problem = WhatIf::from(given).apply(problem).map_err(refuse)?;
            let verdict = quorate::check(&problem, &Layout::today(&problem), options.max_move_cost);
            (problem, verdict)
        };
        verdict.notes.extend(quorate::cluster_notes(&problem));
        warnings.extend(describe_outage(&problem));
        let text = verdict.to_json(&problem);
        drop_later(problem).map(|()| (text, warnings))
    })
}

#[pyfunction]
fn advance(py: Python, inputs: Inputs, plan: Input) -> PyResult<Reply> {
    run_interruptibly(py, Options::default(), move |_| {
        let (problem, mut warnings) = inputs.load()?;
        let (problem, plan) = quorate::read_plan(problem, &plan.read()?, Fit::Exact).map_err(refuse)?;
        let layout = plan.layout.ok_or_else(|| refuse("the plan has no layout"))?;
        if !quorate::models::check(&problem, &layout).violations.is_empty() {
            warnings.push("the plan's layout is not legal".into());
        }
        warnings.extend(describe_outage(&problem));
        Ok((to_json(&quorate::advance(&problem, &layout))?, warnings))
    })
}

#[pyfunction]
fn score(py: Python, inputs: Inputs, plan: Input, cache: Option<PathBuf>, settings: &str) -> PyResult<Reply> {
    let changes = WhatIf::from(read_problem_settings(settings)?);
    run_interruptibly(py, read_options(settings)?, move |options| {
        let (problem, mut warnings) = inputs.load()?;
        let problem = changes.apply(problem).map_err(refuse)?;
        quorate::check_objectives(&problem, &options).map_err(refuse)?;
        let plan = Plan::from_json(&problem, &plan.read()?, Fit::ToCheck).map_err(refuse)?;
        let mut scores = Bench { cache, ..Bench::new(Vec::new(), options) }.score_plan(&problem, plan);
        warnings.extend(scores.warning.take());
        match scores.error {
            Some(error) => Err(PyRuntimeError::new_err(error)),
            None => Ok((to_json(&scores)?, warnings)),
        }
    })
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::batch::{Batch, run_job};
    #[pymodule_export]
    use super::{InputError, Problem, advance, check, generate, import_files, load, score, size, solve, tradeoff};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
