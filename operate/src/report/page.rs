//! The report: one page that needs no network.
//!
//! The headline is plain HTML. The rest is drawn by the page's script from compact data, which keeps a
//! report on a hundred thousand replicas small, and it only ever sets names as text.

use std::collections::BTreeMap;

use askama::Template;
use quorate_formats::Diagnostic;
use quorate_formats::cause::Cause;
use quorate_models::{Layout, NodeId, NodeState, Problem, Replica, Report, Tree, Violation};
use serde::Serialize;
use serde_json::{Value, json};

use crate::schedule::output::{ScheduleFile, StepEntry};

/// The violations that are listed for each layout.
const MOST_VIOLATIONS: usize = 1_000;

/// One number of the headline.
#[derive(Clone, Debug)]
pub(super) struct Figure {
    /// What it measures.
    pub(super) label: String,
    /// Its value today, where that is to be compared.
    pub(super) before: Option<String>,
    /// Its value.
    pub(super) value: String,
    /// A remark below it.
    pub(super) note: String,
    /// Whether it needs attention.
    pub(super) is_bad: bool,
}

/// How one objective's value and bound moved.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Trace {
    /// The objective.
    pub(super) name: &'static str,
    /// What follows each of its values.
    pub(super) unit: &'static str,
    /// The seconds since the start, the value if there was one, and the bound.
    pub(super) points: Vec<(f64, Option<f64>, f64)>,
}

/// An objective against budgets of moves.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Curve {
    /// The objective.
    pub(super) name: &'static str,
    /// What follows each of its values.
    pub(super) unit: &'static str,
    /// Each budget, with its value and its bound if it has a layout.
    pub(super) points: Vec<(u64, Option<[f64; 2]>)>,
    /// The position of the knee among them.
    pub(super) knee: Option<usize>,
    /// The same as a table, with its titles first.
    pub(super) rows: Vec<[String; 7]>,
    /// Sentences below the chart.
    pub(super) remarks: Vec<String>,
}

/// The answer of `size`.
pub(super) struct Fleet {
    /// Its price and its bound.
    pub(super) headline: String,
    /// What it is sized for.
    pub(super) terms: String,
    /// The nodes and prices by type, with the titles first.
    pub(super) rows: Vec<[String; 5]>,
    /// Titles, each with its lines.
    pub(super) sections: Vec<(String, Vec<String>)>,
}

/// What a report shows.
pub(super) struct ReportContent<'a> {
    /// The cluster.
    pub(super) problem: &'a Problem,
    /// The plan's status; none for a report on today's layout.
    pub(super) status: Option<&'a str>,
    /// Sentences that come before all else, on what no plan can mend.
    pub(super) alarms: Vec<String>,
    /// Sentences below the title.
    pub(super) remarks: Vec<String>,
    /// The headline's numbers.
    pub(super) figures: Vec<Figure>,
    /// Today's layout and the plan's, if there is one, each with the checker's report.
    pub(super) layouts: Vec<(&'a Layout, &'a Report)>,
    /// Why replicas are unplaced or no layout exists.
    pub(super) causes: &'a [Cause],
    /// What else deserves attention.
    pub(super) warnings: Vec<String>,
    /// The waves, or sentences on why there are none.
    pub(super) schedule: Option<Result<ScheduleFile<'a>, Vec<String>>>,
    /// How the solver's run went.
    pub(super) traces: Vec<Trace>,
    /// What other budgets of moves would buy.
    pub(super) curve: Option<Curve>,
    /// The fleet that the plan leads to.
    pub(super) fleet: Option<Fleet>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    content: &'a ReportContent<'a>,
    style: &'a str,
    scripts: [&'a str; 4],
    data: String,
}

/// The page's text.
pub(super) fn render(content: &ReportContent) -> Result<String, Diagnostic> {
    let page = Page {
        content,
        style: include_str!("../../templates/report.css"),
        scripts: [
            include_str!("../../templates/report.js"),
            include_str!("../../templates/report-grid.js"),
            include_str!("../../templates/report-lists.js"),
            include_str!("../../templates/report-curve.js"),
        ],
        // With no `<` in it, nothing in the data can end its element.
        data: data(content).to_string().replace('<', "\\u003c"),
    };
    page.render().map_err(|error| Diagnostic::new(error.to_string()))
}

fn data(content: &ReportContent) -> Value {
    let problem = content.problem;
    let services = problem.services.iter().zip(&problem.description.services).map(|(service, written)| {
        let partitions = service.partitions.clone().map(|index| partition(content, index));
        json!({"name": service.name, "kind": written.kind, "target": written.target, "partitions": Vec::from_iter(partitions)})
    });
    json!({
        "metrics": Vec::from_iter(problem.metrics.iter().map(|metric| &metric.name)),
        "nodes": Vec::from_iter(problem.node_ids().map(|id| node(content, id))),
        "services": Vec::from_iter(services),
        "violations": Vec::from_iter(content.layouts.iter().map(|(_, report)| violations(problem, report))),
        "causes": content.causes,
        "warnings": content.warnings,
        "waves": content.schedule.as_ref().and_then(|schedule| schedule.as_ref().ok()).map(waves),
        "refusal": content.schedule.as_ref().and_then(|schedule| schedule.as_ref().err()),
        "traces": content.traces,
        "curve": content.curve,
    })
}

/// The rules take turns in the list, so that a flood of one does not hide the others.
fn violations(problem: &Problem, report: &Report) -> Value {
    let mut rules = BTreeMap::new();
    let turn =
        |violation: &Violation| *rules.entry(violation.rule.name()).and_modify(|count| *count += 1).or_insert(1u32);
    let mut turns: Vec<_> = report.violations.iter().map(turn).zip(&report.violations).collect();
    turns.sort_by_key(|&(turn, _)| turn);
    let listed = turns.iter().take(MOST_VIOLATIONS).map(|(_, broken)| (broken.rule.name(), broken.describe(problem)));
    json!({"rules": rules, "listed": Vec::from_iter(listed)})
}

fn node(content: &ReportContent, id: NodeId) -> Value {
    let (node, written) = (&content.problem.nodes[id], &content.problem.description.nodes[id]);
    let domain = |tree: Tree| &content.problem.trees[tree].domains[node.domains[tree]].name;
    let fault = written.fault_domain.as_ref().map(|_| domain(Tree::Fault)).or(written.cluster.as_ref());
    let limits =
        node.capacities.iter().map(|limits| limits.map(|limits| (limits.declared, limits.normal, limits.total)));
    json!({
        "name": node.name,
        "type": written.node_type,
        "state": if node.joined || node.state == NodeState::Down { json!(node.state) } else { json!("not joined") },
        "fault": fault,
        "upgrade": written.upgrade_domain,
        "limits": Vec::from_iter(limits),
        "loads": Vec::from_iter(content.layouts.iter().map(|(_, report)| report.loads.on(id))),
        "replicas": Vec::from_iter(content.layouts.iter().map(|(_, report)| report.loads.replicas[id])),
    })
}

/// Its id, and its replicas in each layout that differs from today's: twice the node, plus 1 for the primary.
fn partition(content: &ReportContent, index: usize) -> Value {
    let code = |replica: &Replica| 2 * replica.node.0 + u32::from(replica.primary);
    let mut placements: Vec<Vec<u32>> =
        content.layouts.iter().map(|(layout, _)| layout.placements[index].iter().map(code).collect()).collect();
    placements.iter_mut().for_each(|codes| codes.sort_unstable());
    placements.dedup();
    json!([content.problem.partitions[index].id, placements])
}

fn waves(schedule: &ScheduleFile) -> Vec<Vec<Value>> {
    let step = |step: &StepEntry| {
        let marks = [(step.ignore_constraints, 1), (step.exposed, 2), (step.detour, 4)];
        let (marks, (partition, from, to)) = (marks.map(|(is_set, bit)| u8::from(is_set) * bit), step.ids);
        json!([step.action, partition.0, from.map(|node| node.0), to.map(|node| node.0), marks.iter().sum::<u8>()])
    };
    schedule.waves.iter().map(|wave| wave.iter().map(step).collect()).collect()
}
