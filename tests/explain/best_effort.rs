//! `--best-effort`.

use quorate::models::check;
use quorate::{Fallback, Layout, Objective, Rule, Status, Violation};
use serde_json::json;

use crate::clusters::{diagonal, each, folder, new, nodes, running, solve};
use crate::exhaustive::legal_layouts;
use crate::tiny::Case;

/// The checker names only one domain of a tree, so the sizes of those violations are compared where allowances are tested.
fn size(violation: &Violation) -> u64 {
    violation.amounts.filter(|_| violation.domain.is_none()).map_or(1, |(found, limit)| found.abs_diff(limit))
}

#[test]
fn best_effort_repairs_the_most_drops_nothing_and_makes_nothing_worse() {
    let mut improved = 0;
    for case in Case::many(100) {
        let problem = case.problem();
        let plan = quorate::solve_with(&problem, &case.options(), Fallback { best_effort: true, on_cause: None });
        let plan = plan.unwrap_or_else(|error| panic!("{error}\n{case}"));
        let layout = plan.layout.as_ref().unwrap();
        let after = check(&problem, layout).within(case.budget).violations;
        assert_eq!(after, plan.broken, "{case}");
        assert_eq!(plan.status, if after.is_empty() { Status::Optimal } else { Status::Infeasible }, "{case}");
        assert_eq!(plan.stated_status() == quorate::PlanStatus::BestEffort, !after.is_empty(), "{case}");
        if after.is_empty() {
            continue;
        }
        let [today, after] = [&Layout::today(&problem), layout].map(|layout| check(&problem.hardened(), layout));
        for left in &after.violations {
            let was_there = |before: &Violation| before.subject() == left.subject() && size(before) >= size(left);
            assert!(today.violations.iter().any(was_there) && left.rule != Rule::Survival, "{left:?}\n{case}");
        }
        let repairs = legal_layouts(&problem.for_repair(), case.budget).unwrap_or_default();
        if let Some(least) = repairs.iter().map(|(_, values)| values[Objective::Breach]).min() {
            let claim = plan.objectives[0];
            assert_eq!((claim.objective, claim.value, claim.bound), (Objective::Breach, least, least), "{case}");
            improved += usize::from(least < today.values[Objective::Breach]);
        }
    }
    assert!(improved > 0);
}

#[test]
fn a_surplus_that_leaves_a_child_apart_elsewhere_is_scheduled() {
    let mut cluster = diagonal(3, 10);
    cluster[1]["state"] = "paused".into();
    let (mut parent, mut child) = (running("Parent", 0, &[&[0]]), running("Child", 0, &[&[2, 1]]));
    (parent["kind"], child["kind"]) = ("stateful".into(), "stateful".into());
    (child["target"], child["affinity"]) = (1.into(), json!({"parent": "Parent"}));
    let folder = folder(cluster, &[parent, child]);
    let (_, plan) = solve(&folder, "--best-effort", 1);
    assert_eq!(each(&plan["broken"], "rule"), ["affinity"]);
    folder.run("schedule p.json plan.json", 0);
}

#[test]
fn a_parent_is_not_parted_from_the_children_that_are_with_it() {
    // The third child cannot join the parent on the paused node, and the parent could join it only by leaving the others.
    let mut cluster = diagonal(4, 10);
    (cluster[0]["state"], cluster[1]["capacities"]["Memory"]) = ("paused".into(), 3.into());
    let mut children = running("Children", 1, &[&[0, 1], &[0, 1], &[2, 3]]);
    children["affinity"] = json!({"parent": "Parent"});
    let (_, plan) = solve(&folder(cluster, &[running("Parent", 1, &[&[0, 1]]), children]), "--best-effort", 1);
    assert_eq!((each(&plan["broken"], "service"), each(&plan["broken"], "partition")), (vec!["Children"], vec!["2"]));
}

#[test]
fn one_hopeless_service_does_not_block_the_rest() {
    let mut cluster = diagonal(3, 10);
    cluster[0]["state"] = "draining".into();
    let folder = folder(cluster, &[running("All", 1, &[&[0, 1, 2]]), running("One", 1, &[&[0]]), new("New", 2, 1, 1)]);
    let (run, plan) = solve(&folder, "--best-effort", 1);
    run.says(&["Status: best-effort (NOT legal", "Still broken: 1 eligibility", "1 move, 2 new replicas"]);
    assert_eq!((&plan["status"], &plan["legalLayout"]), (&json!("best-effort"), &json!("infeasible")));
    assert_eq!(each(&plan["broken"], "service"), ["All"]);
    assert_eq!(plan["objectives"][0], json!({"name": "breach", "value": 10, "bound": 10}));
    assert!(plan["objectives"][1]["bound"].is_null());
    assert_eq!(folder.run("check p.json plan.json --json", 1).json()["violations"], plan["broken"]);
}

#[test]
fn as_many_replicas_leave_a_draining_node_as_fit_elsewhere() {
    let mut cluster = diagonal(3, 10);
    (cluster[0]["state"], cluster[0]["capacities"]["Memory"]) = ("draining".into(), 30.into());
    let (_, plan) = solve(&folder(cluster, &[running("Jobs", 5, &[&[0u32][..]; 6])]), "--best-effort", 1);
    assert_eq!(each(&plan["broken"], "rule"), ["eligibility"; 2]);
}

#[test]
fn an_overload_is_lessened_as_far_as_there_is_room() {
    let services = [running("Jobs", 4, &[&[0u32][..]; 6]), new("Later", 1, 4, 1)];
    let (_, plan) = solve(&folder(diagonal(2, 10), &services), "--best-effort", 1);
    assert_eq!((each(&plan["broken"], "node"), &plan["broken"][0]["found"]), (vec!["m0"], &json!(16)));
}

#[test]
fn upgrade_domains_give_way_first() {
    // Both rules are broken today, and only m2 has room: it mends the fault domains and not the upgrade domains.
    let mut cluster = nodes(&[(0, 0), (0, 0), (1, 0), (0, 1)], 10);
    cluster[3]["capacities"]["Memory"] = 0.into();
    let (_, plan) = solve(&folder(cluster, &[running("Pair", 1, &[&[0, 1]])]), "--best-effort", 1);
    assert_eq!(each(&plan["broken"], "rule"), ["upgrade-domain"]);
}

#[test]
fn a_problem_with_a_legal_layout_gets_an_ordinary_plan() {
    let (_, plan) = solve(&folder(diagonal(2, 10), &[running("Jobs", 6, &[&[0], &[0]])]), "--best-effort", 0);
    assert_eq!((&plan["status"], &plan["broken"]), (&json!("optimal"), &json!(null)));
}
