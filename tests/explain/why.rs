//! `why`, and the notes of `check`.

use quorate::cause::{Condition, ShortfallKind};
use quorate::models::{NodeId, NodeState, Partition, PartitionId, Replica, Target, check, check_partition};
use quorate::{NodeStanding, Objective, Query, Rule};
use quorate_explain::{Standing, solve_with_replica_on, solve_without_replica_on, standings, unusable_nodes};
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
    for mut case in Case::many(100) {
        // With that rule soft, no price is given.
        case.description.settings.soft_rules.retain(|rule| rule.as_str() != "affinity");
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
        let problem = case.problem().literal().into_owned();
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

#[test]
fn a_node_that_the_cause_rules_out_is_not_open() {
    let mut cluster = nodes(&[(0, 0), (1, 1), (1, 2), (2, 3), (2, 4)], 10);
    cluster[0]["capacities"]["Memory"] = 1.into();
    let mut short = running("Range", 5, &[&[2, 4]]);
    short["target"] = 3.into();
    let folder = folder(cluster, &[short]);
    let all = folder.run("why p.json --service Range --json", 0).json();
    assert_eq!(each(&all["nodes"], "standing"), ["blocked", "blocked", "holds", "blocked", "holds"]);
    assert_eq!(all["causes"][0]["rules"].as_array().unwrap().last().unwrap()["nodes"], json!(["m1", "m3"]));
    assert_eq!(folder.run("why p.json --service Range --node m1 --json", 0).json()["nodes"][0], all["nodes"][1]);
}

/// Whether `after` is `now` with one more replica if it lacks any, or else with one moved or another surplus one kept.
fn is_single_change(partition: &Partition, now: &[Replica], after: &[Replica]) -> bool {
    let is_short = now.len() < partition.wanted as usize;
    let (mut gone, mut come) = (now.to_vec(), after.to_vec());
    gone.retain(|old| come.iter().position(|new| new == old).map(|same| come.remove(same)).is_none());
    match (&gone[..], &come[..]) {
        ([], [_]) => is_short,
        ([old], [new]) => {
            !is_short
                && old.primary == new.primary
                && (old.origin == new.origin || (new.origin.is_some() && !partition.moves(*new)))
        }
        _ => false,
    }
}

#[test]
fn each_standing_is_the_checkers() {
    let mut seen = std::collections::BTreeSet::new();
    for case in Case::many(300) {
        let problem = case.problem();
        let Some(all) = legal_layouts(&problem, case.budget).filter(|all| !all.is_empty()) else { continue };
        let layout = &all[fastrand::Rng::with_seed(case.seed).usize(..all.len())].0;
        for id in problem.partition_ids() {
            let (now, is_own) = (&layout.placements[id], |other: &PartitionId| *other == id);
            for (node, standing) in problem.node_ids().zip(standings(&problem, layout, id, case.budget, &|_| true)) {
                let mut with_node = all
                    .iter()
                    .map(|(other, _)| other)
                    .filter(|other| other.placements[id].iter().any(|own| own.node == node));
                let context = format!("{id:?} {node:?} {standing:?} in {layout:?}\n{case}");
                match standing {
                    Standing::Holds(replica) => assert!(now.contains(&replica) && replica.node == node, "{context}"),
                    Standing::Untried => panic!("every node may be tried: {context}"),
                    Standing::Excluded(_) => assert!(with_node.next().is_none(), "{context}"),
                    Standing::Candidate { placement, violations, .. } => {
                        let mut changed = layout.clone();
                        changed.placements[id] = placement;
                        let found = check(&problem, &changed).within(case.budget).violations;
                        assert!(
                            found.len() == violations.len() && found.iter().all(|one| violations.contains(one)),
                            "{found:?} {context}"
                        );
                        let is_open = with_node.any(|other| {
                            problem
                                .partition_ids()
                                .all(|any| is_own(&any) || other.placements[any] == layout.placements[any])
                                && is_single_change(&problem.partitions[id], now, &other.placements[id])
                        });
                        assert_eq!(violations.is_empty(), is_open, "{context}");
                        seen.insert(violations.first().map(|violation| violation.rule));
                    }
                }
            }
        }
    }
    assert!(
        seen.contains(&None) && seen.contains(&Some(Rule::Budget)) && seen.contains(&Some(Rule::ApplicationCapacity))
    );
}

#[test]
fn why_agrees_with_the_causes() {
    let mut closed = 0;
    for case in Case::many(100) {
        let problem = case.problem();
        let plan = quorate::solve(&problem, &case.options()).unwrap();
        for cause in plan.causes.iter().filter(|_| plan.layout.is_some()) {
            let query = Query::new(&problem, &cause.services[0], Some(&cause.partition), None).unwrap();
            let why = quorate::why(&problem, &plan, query, &case.options()).unwrap();
            let placed = plan.layout.as_ref().unwrap().placements[query.partition].len();
            let is_short = placed < problem.partitions[query.partition].wanted as usize;
            assert!(!is_short || why.nodes.iter().all(|node| node.standing != NodeStanding::Open), "{why:?}\n{case}");
            let is_fullest = cause
                .shortfall
                .as_ref()
                .is_some_and(|own| own.of == ShortfallKind::Replicas && own.available == placed.into());
            for rule in cause.rules.iter().filter(|_| is_fullest) {
                let is_filled = rule.rule == Condition::Rule(Rule::OnePerNode);
                for name in rule.nodes.iter().filter(|_| is_filled || rule.rule.name().ends_with("-domain")) {
                    let node = why.nodes.iter().find(|node| node.node == *name).unwrap();
                    assert_eq!(node.standing == NodeStanding::Holds, is_filled, "{why:?}\n{case}");
                    closed += 1;
                }
            }
        }
    }
    assert!(closed > 0);
}
