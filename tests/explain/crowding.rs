//! New replicas for which the budget cannot make room.

use fastrand::Rng;
use quorate::{Backend, Cost, Objective, Options};
use quorate_explain::{self as explain, Shortfall};
use serde_json::{Value, json};

use crate::clusters::{diagonal, each, folder, new, nodes, running, solve};
use crate::judge::Judge;
use crate::support::Folder;
use crate::tiny::Case;

/// Forty nodes of 100 in four racks. Each holds ten replicas of 6, but for the `empty` ones.
fn busy_cluster(newcomer: Value, empty: &[u32]) -> Folder {
    let homes: Vec<[u32; 1]> = (0..400).map(|index| [index % 40]).filter(|[home]| !empty.contains(home)).collect();
    let old = running("Old", 6, &Vec::from_iter(homes.iter().map(|home| &home[..])));
    folder(nodes(&Vec::from_iter((0..40).map(|index| (index % 4, index))), 100), &[old, newcomer])
}

#[test]
fn a_replica_that_needs_more_than_any_node_has_free_is_refused_by_every_command() {
    let folder = busy_cluster(new("Wide", 3, 50, 2), &[]);
    let said = "needs 50 of Memory, more than any node has free within a move cost of 0";
    folder.run("admit p.json Wide --max-move-cost 0", 1).says(&[said]);
    folder.run("why p.json --service Wide --max-move-cost 0", 0).says(&[said]);
    let (run, plan) = solve(&folder, "--max-move-cost 0", 1);
    run.says(&[said, "Status: optimal", "raise --max-move-cost to 12"]);
    let cause = &plan["causes"][0];
    assert_eq!(
        (&cause["services"], each(&cause["rules"], "rule")),
        (&json!(["Wide"]), vec!["target", "capacity", "budget"])
    );
    assert_eq!(cause["shortfall"], json!({"of": "free-load", "metric": "Memory", "needed": 50, "available": 40}));
}

#[test]
fn a_small_budget_buys_only_so_many_places() {
    let run = busy_cluster(new("Wide", 3, 50, 2), &[]).run("solve p.json --max-move-cost 9", 1);
    run.says(&["unplaced 2 2 0%", "within a move cost of 9 for at most 4 of the 6 new instances of Wide"]);
    let (run, _) = solve(&busy_cluster(new("Wide", 3, 50, 1), &[0, 4, 8]), "--max-move-cost 0", 1);
    run.says(&["Status: optimal", "at most 1 of the 3 new instances of Wide, on m0, m4 and m8", "fault-domain"]);
    let (run, _) = solve(&busy_cluster(new("Wide", 2, 50, 3), &[0, 4, 8, 1]), "--max-move-cost 0", 1);
    run.says(&["Status: optimal", "at most 5 of the 6 new instances of Wide"]);
}

#[test]
fn the_budget_is_not_blamed_where_no_budget_would_help() {
    let mut agent = running("Agent", 6, &[&[0, 1, 2]]);
    agent["target"] = (-1).into();
    let (run, _) = solve(&folder(diagonal(3, 10), &[agent, new("Wide", 1, 5, 1)]), "--max-move-cost 0", 1);
    assert!(
        run.stdout.contains("more than any node has free") && !run.stdout.contains("free within"),
        "{}",
        run.stdout
    );
}

/// A few nodes that are legal today and nearly full, and partitions that lack replicas.
fn crowded_case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(2..=4);
    let load = |rng: &mut Rng, most: u64| json!({"Memory": rng.u64(..=most), "Cpu": rng.u64(..=most / 2)});
    let service = |index: usize, rng: &mut Rng| {
        let (is_stateful, target, mut homes) = (rng.bool(), rng.usize(1..=2), Vec::from_iter(0..count));
        rng.shuffle(&mut homes);
        homes.truncate(if index < 2 { rng.usize(..target) } else { target });
        let replica = |(position, home)| json!({"node": format!("m{home}"), "primary": is_stateful && position == 0});
        let replicas: Value = homes.iter().enumerate().map(replica).collect();
        let partitions = if homes.is_empty() { json!(rng.u8(1..=3)) } else { json!([{"id": 0, "replicas": replicas}]) };
        let policies = Vec::from_iter((!is_stateful && rng.u8(..4) == 0).then(|| json!({"kind": "multiple-per-node"})));
        let (most, rule) = if index < 2 { (9, "adaptive") } else { (4, "none") };
        let kind = if is_stateful { "stateful" } else { "stateless" };
        json!({"name": format!("s{index}"), "kind": kind, "target": target, "domainRule": rule,
               "load": load(rng, most), "primaryLoad": load(rng, most + 1), "partitions": partitions,
               "policies": policies, "moveCost": rng.choice([0.0, 0.3, 1.0, 1.0, 2.0])})
    };
    let services: Value = (0..rng.usize(3..=8)).map(|index| service(index, &mut rng)).collect();
    let node = |index| {
        json!({"name": format!("m{index}"), "faultDomain": rng.choice(["a/0", "a/1", "b"]),
               "state": if rng.u8(..12) == 0 { "draining" } else { "up" },
               "capacities": {"Memory": rng.u64(9..14), "Cpu": rng.u64(5..9)}})
    };
    let description = json!({"version": 1, "nodes": (0..count).map(node).collect::<Value>(), "services": services});
    let budget = rng.choice([0, 0, 1, 3, 10, 11, 20, 30]).map(Cost);
    Case { seed, description: serde_json::from_value(description).unwrap(), minimize: Vec::new(), budget }
}

#[test]
fn the_count_rules_out_no_layout() {
    let mut counted = 0;
    let tightened = Case::many(30).map(|case| Case { budget: Some(Cost(case.seed % 3 * 10)), ..case });
    for case in tightened.chain(Case::many(50).map(|case| crowded_case(case.seed))) {
        let problem = case.problem();
        let (outcome, explanation) =
            explain::solve(&problem, &case.options(), &|_| ()).unwrap_or_else(|error| panic!("{error}\n{case}"));
        // This back end knows nothing of the count.
        let exact = quorate::solver::solve(
            &problem,
            &Options { backend: Backend::Ilp, minimize: Vec::new(), ..case.options() },
        )
        .unwrap();
        let unplaced = |outcome: &quorate::solver::Outcome| {
            outcome.report.as_ref().map(|report| report.values[Objective::Unplaced])
        };
        assert_eq!(unplaced(&outcome), unplaced(&exact), "{case}");
        for conflict in &explanation.conflicts {
            let Some(Shortfall::Room { needed, available, .. }) = conflict.shortfall else { continue };
            assert!(unplaced(&exact).is_none_or(|unplaced| unplaced >= needed - available), "{conflict:?}\n{case}");
            if conflict.partitions.len() <= 4 {
                let cited = conflict.citations.iter().map(|citation| citation.assumption).collect();
                assert_ne!(
                    Judge::new(&problem, cited, case.budget).can_meet(conflict),
                    Some(true),
                    "{conflict:?}\n{case}"
                );
            }
            counted += 1;
        }
    }
    assert!(counted > 0);
}
