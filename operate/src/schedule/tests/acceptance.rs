//! Steps are ordered around Service Fabric's own test of a move, or marked.

use super::*;

fn marks(problem: &Problem, goal: &Layout) -> Vec<(String, Vec<Rule>)> {
    let found = schedule(problem, goal, &exposing()).unwrap();
    found.steps().map(|step| (step.describe(problem), step.breaks.clone())).collect()
}

fn marked(steps: &[(&str, &[Rule])]) -> Vec<(String, Vec<Rule>)> {
    steps.iter().map(|(step, rules)| (step.to_string(), rules.to_vec())).collect()
}

#[test]
fn a_move_is_refused_while_another_replica_is_ineligible_but_not_while_one_drains() {
    let mut cart = service("a", 1, &["n0", "n1", "n2"]);
    let mut nodes = sized(&[9; 5]);
    nodes[1..3].iter_mut().for_each(|node| node["state"] = "draining".into());
    let draining = problem(json!({"nodes": nodes, "services": [cart]}));
    let goal = moved(&draining, &[(0, "n1", "n3"), (0, "n2", "n4")]);
    assert_eq!(marks(&draining, &goal), marked(&[("move a from n1 to n3", &[]), ("move a from n2 to n4", &[])]));
    assert_eq!(schedule(&draining, &goal, &exposing()).unwrap().deactivate, [NodeId(1), NodeId(2)]);

    cart["constraint"] = "NodeName != n1 && NodeName != n2".into();
    let barred = problem(json!({"nodes": sized(&[9; 5]), "services": [cart]}));
    let expected = marked(&[("move a from n1 to n3", &[Rule::Eligibility]), ("move a from n2 to n4", &[])]);
    assert_eq!(marks(&barred, &goal), expected);
}

#[test]
fn a_draining_zone_still_counts_while_it_is_active() {
    let mut nodes = grid(3, 3);
    nodes[..3].iter_mut().for_each(|node| node["state"] = "draining".into());
    let problem = problem(json!({"nodes": nodes, "services": [service("a", 1, &["n00", "n11", "n22"])]}));
    let expected = marked(&[("move a from n00 to n10", &[Rule::FaultDomain])]);
    assert_eq!(marks(&problem, &moved(&problem, &[(0, "n00", "n10")])), expected);
}

#[test]
fn a_move_into_the_buffer_is_marked_and_one_beside_an_overload_waits_for_its_end() {
    let services = [service("a", 1, &["n0", "n1"]), service("b", 8, &["n0"])];
    let buffered = |spare| {
        problem(
            json!({"metrics": [{"name": "M", "buffer": 0.2}], "nodes": sized(&[10, 10, 10, spare]), "services": services}),
        )
    };
    let goal = moved(&buffered(10), &[(0, "n1", "n2"), (1, "n0", "n3")]);
    assert_eq!(marks(&buffered(10), &goal), marked(&[("move b from n0 to n3", &[]), ("move a from n1 to n2", &[])]));
    let expected = marked(&[("move b from n0 to n3", &[Rule::Capacity]), ("move a from n1 to n2", &[])]);
    assert_eq!(marks(&buffered(9), &goal), expected);
}

#[test]
fn any_broken_affinity_holds_up_every_other_move() {
    let child = |name: &str, parent: &str, node| {
        let mut child = service(name, 1, &[node]);
        child["affinity"] = json!({"parent": parent});
        child
    };
    let services = [service("x", 1, &["n0"]), service("p", 1, &["n0"]), child("c", "p", "n1"), child("d", "p", "n2")];
    let problem = problem(json!({"nodes": sized(&[9; 3]), "services": services}));
    let goal = moved(&problem, &[(0, "n0", "n1"), (2, "n1", "n0"), (3, "n2", "n0")]);
    let found = marks(&problem, &goal);
    assert_eq!(found[0], ("move c from n1 to n0".into(), vec![Rule::Affinity]));
    assert_eq!(found[2], ("move x from n0 to n1".into(), vec![]));
}

#[test]
fn a_partition_gets_its_missing_replica_before_it_moves_if_it_can() {
    let mut cart = service("a", 1, &["n0", "n1"]);
    cart["target"] = 3.into();
    let problem = problem(json!({"nodes": sized(&[9; 4]), "services": [cart]}));
    let mut goal = moved(&problem, &[(0, "n1", "n2")]);
    assert_eq!(marks(&problem, &goal), marked(&[("move a from n1 to n2", &[Rule::Size])]));
    goal.placements[0].push(Replica { node: NodeId(3), origin: None, primary: false });
    assert_eq!(marks(&problem, &goal), marked(&[("add a replica of a on n3", &[]), ("move a from n1 to n2", &[])]));
}

#[test]
fn the_replay_refuses_a_random_schedule_without_any_one_of_its_marks() {
    let mut seen = HashSet::new();
    for seed in 0..5000 {
        let (problem, goal) = random_case(seed);
        let Ok(found) = schedule(&problem, &goal, &exposing()) else { continue };
        for (wave, steps) in found.waves.iter().enumerate() {
            for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.is_judged(&problem)) {
                // Domain rules are also marked as the plan has them, which the cluster may not.
                for &rule in step.breaks.iter().filter(|rule| !matches!(rule, Rule::FaultDomain | Rule::UpgradeDomain))
                {
                    let mut unmarked = found.clone();
                    unmarked.waves[wave][at].breaks.retain(|&other| other != rule);
                    let error = replay(&problem, &goal, &unmarked, &exposing()).expect_err(&format!("seed {seed}"));
                    assert!(error.reason.contains(rule.name()), "seed {seed}: {error}");
                    seen.insert(rule);
                }
            }
        }
    }
    let expected =
        [Rule::Eligibility, Rule::Size, Rule::Capacity, Rule::Affinity, Rule::MaximumNodes, Rule::ApplicationCapacity];
    assert_eq!(seen, expected.into_iter().chain([Rule::Quota]).collect());
}

#[test]
fn a_partition_in_quorum_loss_is_touched_only_if_data_loss_is_accepted() {
    let mut nodes = sized(&[9; 5]);
    nodes[0]["state"] = "down".into();
    nodes[1]["state"] = "draining".into();
    let problem =
        problem(json!({"nodes": nodes, "services": [service("a", 1, &["n0", "n1"]), service("b", 1, &["n1"])]}));
    let goal = quorate_solver::solve(&problem, &quorate_solver::Options::default()).unwrap().layout.unwrap();
    let careful = ScheduleOptions::default();
    let found = schedule(&problem, &goal, &careful).unwrap();
    assert!(found.steps().all(|step| step.partition == PartitionId(1)) && found.waves.len() == 1);
    assert_eq!((found.left_out, found.deactivate), (vec![PartitionId(0)], vec![]));
    let whole = schedule(&problem, &goal, &exposing()).unwrap();
    assert_eq!((whole.steps().count(), &whole.deactivate), (4, &vec![NodeId(1)]));
    assert!(replay(&problem, &goal, &whole, &careful).unwrap_err().reason.ends_with("has lost its quorum"));
}
