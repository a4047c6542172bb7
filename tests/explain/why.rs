//! `why`, and the notes of `check`.

use quorate::models::{NodeId, NodeState, PartitionId, Replica, Target, check_partition};
use quorate::solver::explain::{solve_with_replica_on, solve_without_replica_on, unusable_nodes};
use quorate::{Objective, Rule};
use serde_json::json;

use crate::clusters::{diagonal, each, folder, nodes, running};
use crate::exhaustive::{legal_layouts, optimum};
use crate::support::Folder;
use crate::tiny::Case;

#[test]
fn each_node_gets_its_reason_and_one_node_its_price() {
    let mut cluster = diagonal(5, 10);
    cluster[0]["state"] = "draining".into();
    cluster[4]["capacities"]["Memory"] = 2.into();
    let mut full = running("Full", 9, &[&[2], &[3]]);
    full["moveCost"] = "medium".into();
    let folder = folder(cluster, &[running("Api", 4, &[&[0]]), full]);
    let all = folder.run("why p.json --service Api --json", 0).json();
    assert_eq!(each(&all["nodes"], "standing"), ["excluded", "holds", "blocked", "blocked", "blocked"]);
    folder.run("why p.json --service Api --node m1", 0).says(&["from m0, because today", "move-cost 16 instead of 1"]);
    folder.run("why p.json --service Api --node m2", 0).says(&["m2 carries 13 of Memory", "move-cost 16 instead of 1"]);
    folder.run("why p.json --service Api --node m4", 0).says(&["no legal layout with a replica on m4"]);
    folder.refuse("why p.json --service Apl", "did you mean `Api`?");
    folder.refuse("why shop.json --service Cart", "did you mean `fabric:/Shop/Cart`?");
    folder.refuse("why p.json --service Api --partition 7", "no partition named `7`");
}

#[test]
fn the_price_of_a_node_is_that_of_exhaustive_search() {
    let mut priced = 0;
    for case in Case::many(100) {
        let (problem, id) = (case.problem(), PartitionId(0));
        let node = NodeId::new(case.seed as usize % problem.nodes.len());
        let Some(all) = legal_layouts(&problem, case.budget) else { continue };
        let with = Some(solve_with_replica_on(&problem, id, node, &case.options()));
        for (outcome, is_on) in [(with, true), (solve_without_replica_on(&problem, id, node, &case.options()), false)] {
            let Some(outcome) = outcome.filter(|_| problem.partitions[id].kept > 0) else { continue };
            let mut allowed = all.clone();
            allowed.retain(|(layout, _)| layout.placements[id].iter().any(|replica| replica.node == node) == is_on);
            let outcome = outcome.unwrap_or_else(|error| panic!("{error}\n{case}"));
            let order = Objective::order(&problem, &case.minimize);
            let found = outcome.report.map(|report| report.values.ranked(&order));
            assert_eq!(found, optimum(&allowed, &order), "{is_on}\n{case}");
            priced += 1;
        }
    }
    assert!(priced > 0);
}

#[test]
fn check_names_the_sixth_node_of_the_grid_and_uneven_types() {
    Folder::new().run("check grid-6.json", 1).says(&["fabric:/Demo/Store can never use N6"]);
    let lopsided = folder(nodes(&[(0, 0), (1, 1), (1, 2), (1, 3)], 10), &[running("Solo", 1, &[&[0]])]);
    let verdict = lopsided.run("check p.json --json", 0).json();
    assert!(verdict["notes"][0].as_str().unwrap().contains("unevenly over their fault domains (3 in fd:/rack1 and 1"));
    assert_eq!(verdict["violations"], json!([]));
}

#[test]
fn a_node_is_called_unusable_exactly_if_no_full_placement_has_it() {
    let mut unusable = 0;
    for case in Case::many(400) {
        let problem = case.problem();
        let found = unusable_nodes(&problem).0;
        for (index, service) in problem.services.iter().enumerate() {
            let (Target::Count(count), id) = (service.target, PartitionId::new(service.partitions.start)) else {
                continue;
            };
            let pool = problem.pool_of(id);
            if service.multiple_per_node
                || pool.arrive != pool.stay
                || problem.nodes.iter().any(|node| node.state == NodeState::Paused)
            {
                continue;
            }
            let is_spread = |set: &u32| {
                let nodes = problem.node_ids().filter(|node| set >> node.0 & 1 == 1);
                let placement: Vec<_> = nodes.map(|node| Replica { node, origin: None, primary: false }).collect();
                let mut violations = Vec::new();
                check_partition(&problem, id, &placement, &mut violations);
                let rules = [Rule::Eligibility, Rule::FaultDomain, Rule::UpgradeDomain];
                set.count_ones() == count && !violations.iter().any(|violation| rules.contains(&violation.rule))
            };
            let used = (0..1 << problem.nodes.len()).filter(is_spread).fold(0, |all, set| all | set);
            let expected: Vec<usize> = pool.arrive.ones().filter(|node| used != 0 && used >> node & 1 == 0).collect();
            let own = found.iter().filter(|one| one.services.iter().any(|service| service.index() == index));
            assert_eq!(own.flat_map(|one| one.nodes.ones()).collect::<Vec<_>>(), expected, "{index}\n{case}");
            unusable += expected.len();
        }
    }
    assert!(unusable > 0);
}
