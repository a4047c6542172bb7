//! What a layout survives, as JSON or in words.

use quorate_formats::json;
use quorate_formats::outage::{self, count_seeds, name_partitions};
use quorate_formats::overview::summarize_problem;
use quorate_formats::plan_file::{OutageEntry, PartitionEntry, SeedsEntry};
use quorate_formats::text::{Page, counted, list_node_ids, name_some};
use quorate_models::{Name, NodeId, PartitionId, Problem, Tree, limits};
use serde::Serialize;

use crate::{Emptied, Harm, Loss, Removal, Resilience, Room, Scenario};

/// The faults during an upgrade that a summary lists under each heading.
const MOST_PAIRS: usize = 3;
/// Each kind of loss, in files and in words.
const KINDS: [(&str, &str); 4] = [
    ("node", "node"),
    ("fault-domain", "fault domain"),
    ("upgrade-domain", "upgrade domain"),
    ("fault-during-upgrade", "fault during an upgrade"),
];

/// Puts one kind of harm into words, if there is any of it.
type Describe = fn(&Problem, &Harm) -> Option<String>;
const HARMS: [(&str, Describe); 4] = [
    ("Partitions that lose their quorum", |problem, harm| name_partitions_briefly(problem, &harm.lose_quorum)),
    ("The seed nodes lose their majority", |_, harm| {
        harm.seeds.filter(|_| harm.loses_seeds()).map(|seeds| format!("{} of {} left", seeds.left, seeds.total))
    }),
    ("Partitions that fall below their minimum", |problem, harm| name_partitions_briefly(problem, &harm.below_minimum)),
    ("The rest cannot take the load", describe_lack),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResilienceFile {
    version: u32,
    verdict: &'static str,
    survives_single_losses: bool,
    #[serde(flatten)]
    outage: OutageEntry,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unplaced: Vec<PartitionEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    removal: Option<RemovalEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    emptied: Option<EmptiedEntry>,
    pairs_left_out: usize,
    scenarios: Vec<ScenarioEntry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EmptiedEntry {
    nodes: Vec<Name>,
    needed_after: usize,
    unknown_after: usize,
}

#[derive(Serialize)]
struct RemovalEntry {
    down: Vec<Name>,
    drain: Vec<Name>,
    #[serde(flatten)]
    harm: HarmEntry,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScenarioEntry {
    kind: &'static str,
    name: String,
    nodes: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    whole_cluster: bool,
    #[serde(flatten)]
    harm: HarmEntry,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HarmEntry {
    lose_quorum: Vec<PartitionEntry>,
    below_minimum: Vec<PartitionEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seeds: Option<SeedsEntry>,
    takes_load: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

fn kind(scenario: &Scenario) -> (&'static str, &'static str) {
    KINDS[match scenario.loss {
        Loss::Node(_) => 0,
        Loss::Domain(Tree::Fault, _) => 1,
        Loss::Domain(Tree::Upgrade, _) => 2,
        Loss::FaultDuringUpgrade { .. } => 3,
    }]
}

/// Every scenario, with every partition that it concerns.
pub fn resilience_to_json(problem: &Problem, found: &Resilience) -> String {
    let harm = |harm: &Harm| HarmEntry {
        lose_quorum: name_partitions(problem, &harm.lose_quorum),
        below_minimum: name_partitions(problem, &harm.below_minimum),
        seeds: harm.seeds.map(count_seeds),
        takes_load: match harm.room {
            Room::Yes => "yes",
            Room::No(_) => "no",
            Room::Unknown => "unknown",
        },
        reason: describe_lack(problem, harm),
    };
    let scenario = |scenario: &Scenario| ScenarioEntry {
        kind: kind(scenario).0,
        name: scenario.loss.describe(problem),
        nodes: scenario.nodes.len(),
        whole_cluster: scenario.is_whole_cluster,
        harm: harm(&scenario.harm),
    };
    let names = |nodes: &[NodeId]| nodes.iter().map(|&node| problem.nodes[node].name.clone()).collect();
    let file = ResilienceFile {
        version: limits::VERSION,
        verdict: found.is_safe().map_or("unknown", |is_safe| if is_safe { "safe" } else { "unsafe" }),
        survives_single_losses: found.is_safe() == Some(true),
        outage: outage::to_entry(problem),
        unplaced: name_partitions(problem, &found.unplaced),
        removal: (found.removal.as_ref()).map(|it| RemovalEntry {
            down: names(&it.down),
            drain: names(&it.drained),
            harm: harm(&it.harm),
        }),
        emptied: (found.emptied.as_ref()).map(|it| EmptiedEntry {
            nodes: names(&it.nodes),
            needed_after: it.needed_after,
            unknown_after: it.unknown_after,
        }),
        pairs_left_out: found.pairs_left_out,
        scenarios: found.scenarios.iter().map(scenario).collect(),
    };
    json::to_string(&file, 1)
}

/// The verdict with its reasons, a table by kind of loss, and the losses that cost the most.
pub fn summarize_resilience(problem: &Problem, found: &Resilience) -> String {
    let mut page = Page(summarize_problem(problem));
    page.heading(match found.is_safe() {
        Some(true) if found.quorum_only => "Verdict: safe, as far as quorums go; the room after a loss was not tried",
        Some(true) => "Verdict: safe",
        Some(false) => "Verdict: NOT safe",
        None => "Verdict: unknown, as time ran out before the room was known; a longer --time-limit may settle it",
    });
    reasons(problem, found).iter().for_each(|reason| page.line(&format!("  {reason}")));
    if !found.scenarios.is_empty() {
        describe_losses(&mut page, problem, found);
    }
    page.0
}

fn reasons(problem: &Problem, found: &Resilience) -> Vec<String> {
    let mut reasons = Vec::new();
    if found.is_in_outage {
        reasons.push("A quorum is lost already.".into());
    }
    let unplaced = name_partitions_briefly(problem, &found.unplaced);
    if found.is_empty || unplaced.is_some() {
        let subject = unplaced.filter(|_| !found.is_empty).map_or_else(String::new, |names| format!(" of {names}"));
        reasons.push(format!("No replica{subject} is placed, so nothing is known of what a loss would do."));
        reasons.push("To try a first placement, run `quorate solve PROBLEM -o PLAN` and pass the plan too.".into());
    }
    reasons.extend(found.removal.iter().flat_map(|removal| describe_removal(problem, removal)));
    if found.scenarios.is_empty() || found.is_empty {
        return reasons;
    }
    let when = if found.removal.is_some() { "Once their replicas are placed anew, " } else { "" };
    let count = |test: fn(&Harm) -> bool| found.single_losses().filter(|scenario| test(&scenario.harm)).count();
    let findings = [
        (count(|harm| !harm.lose_quorum.is_empty()), "a partition loses its quorum"),
        (count(Harm::loses_seeds), "the seed nodes lose their majority"),
        (count(Harm::lacks_room), "the rest cannot take the load"),
    ];
    let mut lines: Vec<_> = (findings.into_iter().filter(|&(count, _)| count > 0))
        .map(|(count, finding)| format!("{finding} after {}.", counted(count, "single failure")))
        .collect();
    if lines.is_empty() {
        lines.push("no single node or domain takes a quorum with it.".into());
    }
    reasons.extend(lines.into_iter().map(|line| {
        let line = format!("{when}{line}");
        line[..1].to_uppercase() + &line[1..]
    }));
    reasons.extend(found.emptied.iter().map(|emptied| describe_emptied(problem, emptied)));
    if problem.outage().seeds.is_none() {
        reasons.push("The seed nodes are unknown, as no node is marked `seed`.".into());
    }
    reasons
}

fn describe_emptied(problem: &Problem, emptied: &Emptied) -> String {
    let nodes = format!(
        "{} that the plan empties ({})",
        counted(emptied.nodes.len(), "node"),
        list_node_ids(problem, &emptied.nodes)
    );
    let (failures, lies) = match (emptied.needed_after, emptied.unknown_after) {
        (0, 0) => return format!("No single failure needs the room on {nodes}."),
        (0, unknown) => (unknown, "may lie"),
        (needed, _) => (needed, "lies"),
    };
    format!(
        "After {}, the room {lies} on {nodes}. `quorate size` finds the nodes that can go.",
        counted(failures, "single failure")
    )
}

fn describe_removal(problem: &Problem, removal: &Removal) -> Vec<String> {
    const MOST_NODES: usize = 10;
    let groups = [(&removal.down, "down"), (&removal.drained, "drained")].into_iter().filter_map(|(nodes, how)| {
        Some(format!(
            "{} {how}",
            name_some(nodes.iter().map(|&node| problem.nodes[node].name.to_string()), MOST_NODES)?
        ))
    });
    let subject = format!("With {}", Vec::from_iter(groups).join(" and "));
    let harms =
        HARMS.iter().filter_map(|(title, describe)| Some(format!("{title}: {}", describe(problem, &removal.harm)?)));
    let harms: Vec<_> = harms.map(|harm| format!("  {harm}")).collect();
    match (harms.is_empty(), removal.harm.room) {
        (true, Room::Yes) => vec![format!("{subject}, every quorum and minimum holds, and the rest takes the load.")],
        (true, _) => vec![format!("{subject}, every quorum and minimum holds, and the room is unknown.")],
        (false, _) => [vec![format!("{subject}:")], harms].concat(),
    }
}

fn describe_losses(page: &mut Page, problem: &Problem, found: &Resilience) {
    let tried = || found.scenarios.iter().filter(|scenario| !scenario.is_whole_cluster);
    let knows_seeds = problem.outage().seeds.is_some();
    let row = |own: (&str, &str)| {
        let count = |test: fn(&Harm) -> bool| {
            tried().filter(|scenario| kind(scenario) == own && test(&scenario.harm)).count().to_string()
        };
        [
            own.1.into(),
            count(|_| true),
            count(|harm| !harm.lose_quorum.is_empty()),
            count(|harm| !harm.below_minimum.is_empty()),
            if knows_seeds { count(Harm::loses_seeds) } else { "unknown".into() },
            if found.quorum_only { "not tried".into() } else { count(Harm::lacks_room) },
            count(|harm| harm.room == Room::Unknown),
        ]
    };
    let titles = ["loss", "tried", "quorum lost", "below minimum", "seeds lost", "no room", "room unknown"];
    page.line("");
    page.table([titles.map(String::from)].into_iter().chain(KINDS.map(row)), 0);
    for (title, describe) in HARMS {
        let mut findings: Vec<_> = tried().filter_map(|one| Some((one, describe(problem, &one.harm)?))).collect();
        if findings.is_empty() {
            continue;
        }
        // A thousand nodes must not crowd out the domains, nor double failures the single ones.
        let is_pair = |scenario: &Scenario| !scenario.loss.is_single();
        findings.sort_by_key(|(scenario, _)| (is_pair(scenario), matches!(scenario.loss, Loss::Node(_))));
        let (total, shown) =
            (findings.len(), findings.partition_point(|(scenario, _)| !is_pair(scenario)) + MOST_PAIRS);
        let row = |(scenario, text): (&Scenario, _)| [scenario.loss.title(problem), text];
        page.heading(title);
        page.table(findings.into_iter().take(shown).map(row), total);
    }
    for scenario in found.scenarios.iter().filter(|scenario| scenario.is_whole_cluster) {
        page.heading(&format!(
            "{} holds every running node, so its loss is not counted.",
            scenario.loss.title(problem)
        ));
    }
    if found.pairs_left_out > 0 {
        page.heading(&format!("{} more faults during an upgrade were not tried.", found.pairs_left_out));
    }
}

fn describe_lack(problem: &Problem, harm: &Harm) -> Option<String> {
    if let Room::No(lack) = harm.room { Some(lack.describe(problem)) } else { None }
}

fn name_partitions_briefly(problem: &Problem, partitions: &[PartitionId]) -> Option<String> {
    name_some(partitions.iter().map(|&id| problem.partition_name(id)), 3)
}
