//! What a layout survives, as JSON or in words.

use quorate_formats::json;
use quorate_models::{PartitionId, Problem, Tree, limits};
use quorate_solver::operate::{Loss, Resilience, Room, Scenario};
use serde::Serialize;

use crate::summarize_problem;
use crate::summary::page::{Page, counted};

/// The faults during an upgrade that a summary lists under each heading.
const MOST_PAIRS: usize = 3;
/// Each kind of loss, in files and in words.
const KINDS: [(&str, &str); 4] = [
    ("node", "node"),
    ("fault-domain", "fault domain"),
    ("upgrade-domain", "upgrade domain"),
    ("fault-during-upgrade", "fault during an upgrade"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResilienceFile<'a> {
    version: u32,
    survives_single_losses: bool,
    pairs_left_out: usize,
    scenarios: Vec<ScenarioEntry<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScenarioEntry<'a> {
    kind: &'static str,
    name: String,
    nodes: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    whole_cluster: bool,
    lose_quorum: Vec<PartitionEntry<'a>>,
    below_minimum: Vec<PartitionEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seeds: Option<SeedsEntry>,
    takes_load: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize)]
struct PartitionEntry<'a> {
    service: &'a str,
    partition: &'a str,
}

#[derive(Serialize)]
struct SeedsEntry {
    left: usize,
    total: usize,
    majority: bool,
}

fn kind(scenario: &Scenario) -> (&'static str, &'static str) {
    KINDS[match scenario.loss {
        Loss::Node(_) => 0,
        Loss::Domain(Tree::Fault, _) => 1,
        Loss::Domain(Tree::Upgrade, _) => 2,
        Loss::FaultDuringUpgrade { .. } => 3,
    }]
}

fn lack(problem: &Problem, scenario: &Scenario) -> Option<String> {
    if let Room::No(lack) = scenario.room { Some(lack.describe(problem)) } else { None }
}

/// Every scenario, with every partition that it concerns.
pub fn resilience_to_json(problem: &Problem, found: &Resilience) -> String {
    let entry = |&id: &PartitionId| PartitionEntry {
        service: &problem.service_of(id).name,
        partition: &problem.partitions[id].id,
    };
    let scenario = |scenario: &Scenario| ScenarioEntry {
        kind: kind(scenario).0,
        name: scenario.loss.describe(problem),
        nodes: scenario.nodes.len(),
        whole_cluster: scenario.is_whole_cluster,
        lose_quorum: scenario.lose_quorum.iter().map(entry).collect(),
        below_minimum: scenario.below_minimum.iter().map(entry).collect(),
        seeds: scenario.seeds.map(|seeds| SeedsEntry {
            left: seeds.left,
            total: seeds.total,
            majority: seeds.keep_majority(),
        }),
        takes_load: match scenario.room {
            Room::Yes => "yes",
            Room::No(_) => "no",
            Room::Unknown => "unknown",
        },
        reason: lack(problem, scenario),
    };
    let file = ResilienceFile {
        version: limits::VERSION,
        survives_single_losses: found.single_points_of_failure().next().is_none(),
        pairs_left_out: found.pairs_left_out,
        scenarios: found.scenarios.iter().map(scenario).collect(),
    };
    json::to_string(&file, 1)
}

/// The verdict, a table by kind of loss, and the losses that cost the most.
pub fn summarize_resilience(problem: &Problem, found: &Resilience) -> String {
    let mut page = Page(summarize_problem(problem));
    page.heading(&match found.single_points_of_failure().count() {
        0 => "No single node or domain takes a quorum with it".into(),
        count => format!("A quorum is lost in {}", counted(count, "single failure")),
    });
    let tried = || found.scenarios.iter().filter(|scenario| !scenario.is_whole_cluster);
    let short = tried().filter(|scenario| scenario.loss.is_single() && matches!(scenario.room, Room::No(_))).count();
    if short > 0 {
        page.line(&format!("After {}, the rest cannot take the load", counted(short, "single failure")));
    }
    let tests: [fn(&Scenario) -> bool; 6] = [
        |_| true,
        |scenario| !scenario.lose_quorum.is_empty(),
        |scenario| !scenario.below_minimum.is_empty(),
        |scenario| scenario.seeds.is_some_and(|seeds| !seeds.keep_majority()),
        |scenario| matches!(scenario.room, Room::No(_)),
        |scenario| scenario.room == Room::Unknown,
    ];
    let row = |own: (&str, &str)| {
        let count = |column: usize| tried().filter(|scenario| kind(scenario) == own && tests[column](scenario)).count();
        std::array::from_fn(|column| column.checked_sub(1).map_or(own.1.into(), |test| count(test).to_string()))
    };
    let titles = ["loss", "tried", "quorum lost", "below minimum", "seeds lost", "no room", "room unknown"];
    page.table([titles.map(String::from)].into_iter().chain(KINDS.map(row)), 0);

    let mut list = |title: &str, finding: &dyn Fn(&Scenario) -> Option<String>| {
        let mut findings: Vec<_> = tried().filter_map(|scenario| Some((scenario, finding(scenario)?))).collect();
        if findings.is_empty() {
            return;
        }
        // A thousand nodes must not crowd out the domains, nor double failures the single ones.
        let is_pair = |scenario: &Scenario| !scenario.loss.is_single();
        findings.sort_by_key(|(scenario, _)| (is_pair(scenario), matches!(scenario.loss, Loss::Node(_))));
        let (total, shown) =
            (findings.len(), findings.partition_point(|(scenario, _)| !is_pair(scenario)) + MOST_PAIRS);
        let row = |(scenario, text): (&Scenario, _)| [kind(scenario).1.into(), scenario.loss.describe(problem), text];
        page.heading(title);
        page.table(findings.into_iter().take(shown).map(row), total);
    };
    list("Partitions that lose their quorum", &|scenario| name_some(problem, &scenario.lose_quorum));
    list("The seed nodes lose their majority", &|scenario| {
        let seeds = scenario.seeds.filter(|seeds| !seeds.keep_majority())?;
        Some(format!("{} of {} left", seeds.left, seeds.total))
    });
    list("Partitions that fall below their minimum", &|scenario| name_some(problem, &scenario.below_minimum));
    list("The rest cannot take the load", &|scenario| lack(problem, scenario));
    for scenario in found.scenarios.iter().filter(|scenario| scenario.is_whole_cluster) {
        page.heading(&format!(
            "{} holds every running node, so its loss is not counted.",
            scenario.loss.describe(problem)
        ));
    }
    if found.pairs_left_out > 0 {
        page.heading(&format!("{} more faults during an upgrade were not tried.", found.pairs_left_out));
    }
    page.0
}

fn name_some(problem: &Problem, partitions: &[PartitionId]) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let names = partitions.iter().take(MOST_NAMED).map(|&id| problem.partition_name(id));
    let more = (partitions.len() > MOST_NAMED).then(|| format!("and {} more", partitions.len() - MOST_NAMED));
    names.chain(more).reduce(|all, one| format!("{all}, {one}"))
}
