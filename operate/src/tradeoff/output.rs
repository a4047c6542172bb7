//! A curve as JSON, and as a table for a person.

use quorate_formats::json;
use quorate_formats::overview::summarize_problem;
use quorate_formats::plan_file::to_number;
use quorate_formats::text::{Page, align, counted, format_gap};
use quorate_models::{Objective, Problem, Status, limits};
use serde::Serialize;
use serde_json::Number;

use super::{Point, Tradeoff};

#[derive(Serialize)]
struct TradeoffFile<'a> {
    version: u32,
    objective: Objective,
    today: u64,
    /// The budget of the knee.
    knee: Option<u64>,
    points: Vec<PointEntry>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}

/// Each figure is null if the point has no layout.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PointEntry {
    /// The budget.
    moves: u64,
    move_cost: Option<Number>,
    value: Option<u64>,
    bound: Option<u64>,
    status: &'static str,
    moves_made: Option<u64>,
    unplaced: Option<u64>,
    reserve: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rests_on_highs: bool,
}

/// The curve as JSON.
pub fn tradeoff_to_json(curve: &Tradeoff) -> String {
    let entry = |point: &Point| {
        let value = |objective| point.values.map(|values| values[objective]);
        PointEntry {
            moves: point.budget,
            move_cost: value(Objective::MoveCost).map(|cost| to_number(Objective::MoveCost, cost)),
            value: value(curve.objective),
            bound: point.measured().map(|measured| measured.bound),
            status: point.outcome.status.name(),
            moves_made: value(Objective::Moves),
            unplaced: value(Objective::Unplaced),
            reserve: value(Objective::Reserve),
            rests_on_highs: point.outcome.bounds.iter().any(|bound| bound.rests_on_highs()),
        }
    };
    let file = TradeoffFile {
        version: limits::VERSION,
        objective: curve.objective,
        today: curve.today[curve.objective],
        knee: curve.knee.map(|at| curve.points[at].budget),
        points: curve.points.iter().map(entry).collect(),
        notes: &curve.notes,
    };
    json::to_string(&file, 1)
}

/// The curve as a table, with a sentence on its knee.
pub fn summarize_tradeoff(problem: &Problem, curve: &Tradeoff) -> String {
    let (mut page, objective) = (Page(summarize_problem(problem)), curve.objective);
    page.heading(&format!(
        "The best {objective} within each budget of moves; today it is {}",
        objective.format(curve.today[objective])
    ));
    // A page's table would be cut short, and every point was asked for.
    align(&tabulate(curve)).for_each(|line| page.line(&format!("  {line}")));
    page.heading(&describe_knee(curve));
    page.list("Notes", &curve.notes);
    page.0
}

/// A row of titles, and a row for each point.
pub(crate) fn tabulate(curve: &Tradeoff) -> Vec<[String; 7]> {
    let objective = curve.objective;
    let row = |(at, point): (usize, &Point)| {
        let Some((values, measured)) = point.values.zip(point.measured()) else {
            let why = if point.outcome.status == Status::Infeasible {
                "proved: no legal layout"
            } else {
                "no legal layout found in time"
            };
            return [&point.budget.to_string(), "-", "-", "-", "-", "-", why].map(String::from);
        };
        let earlier = point.outcome.objectives.iter().filter(|each| each.objective != objective && each.value > 0);
        let mut remarks =
            Vec::from_iter(earlier.map(|each| format!("{} {}", each.objective, each.objective.format(each.value))));
        remarks.extend((curve.knee == Some(at)).then(|| "<- knee".into()));
        [
            point.budget.to_string(),
            values[Objective::Moves].to_string(),
            Objective::MoveCost.format(values[Objective::MoveCost]),
            objective.format(measured.value),
            objective.format(measured.bound),
            format_gap(measured.gap(&curve.today)),
            remarks.join(", "),
        ]
    };
    let titles = ["budget", "moves", "move cost", objective.name(), "bound", "gap", ""].map(String::from);
    [titles].into_iter().chain(curve.points.iter().enumerate().map(row)).collect()
}

/// What the knee buys, and how to get its plan.
pub(crate) fn describe_knee(curve: &Tradeoff) -> String {
    let objective = curve.objective;
    let Some(knee) = curve.knee.map(|at| &curve.points[at]) else {
        return "No budget has a legal layout; `quorate solve` says why.".into();
    };
    let buys = |point: &Point| {
        let value = objective.format(point.measured().map_or(0, |measured| measured.value));
        format!("{value} with {}", counted(point.budget as usize, "move"))
    };
    let value = |point: &Point| point.measured().map(|measured| measured.value);
    let best = curve
        .points
        .iter()
        .find(|point| point.budget > knee.budget && curve.points.last().map(value) == Some(value(point)));
    let beyond = best.filter(|best| value(best) != value(knee)).map(|best| format!(", against {}", buys(best)));
    format!(
        "Knee: {objective} {}{}. `quorate solve --minimize {objective},move-cost --max-moves {}` plans it at the least cost.",
        buys(knee),
        beyond.unwrap_or_default(),
        knee.budget,
    )
}
