//! `--tolerate` and `softRules`, and what becomes of such plans.

use std::time::Duration;

use quorate::operate::{Refusal, ScheduleOptions, schedule_plan};
use quorate::{Fallback, Fit, Objective, Options, Plan, Problem, Source};
use serde_json::{Value, json};

use crate::clusters::{diagonal, each, folder, new, nodes, running, solve};
use crate::support::Folder;
use crate::tiny::Case;

/// `Pair` has both replicas in one upgrade domain, and `Solo` is on `m3`.
fn lopsided() -> Folder {
    folder(nodes(&[(0, 0), (1, 0), (2, 1), (3, 1)], 10), &[running("Pair", 1, &[&[0, 1]]), running("Solo", 1, &[&[3]])])
}

fn with_settings(folder: Folder, settings: Value) -> Folder {
    let mut problem = folder.json("p.json");
    problem["settings"] = settings;
    folder.write("p.json", problem);
    folder
}

fn claim<'a>(plan: &'a Value, name: &str) -> &'a Value {
    plan["objectives"].as_array().unwrap().iter().find(|claim| claim["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn a_drain_leaves_tolerated_violations_alone() {
    let folder = lopsided();
    let (run, plan) = solve(&folder, "--drain m3", 0);
    run.says(&["1 of the 2 moves mends what is broken today; `--tolerate upgrade-domain` leaves that as it is"]);
    assert_eq!((&claim(&plan, "move-cost")["value"], &plan["tolerated"]), (&json!(2), &Value::Null));
    let (run, plan) = solve(&folder, "--drain m3 --tolerate upgrade-domain --certificate proof.json", 0);
    run.says(&["Status: optimal", "Tolerated: 1 upgrade-domain"]);
    assert_eq!((&claim(&plan, "move-cost")["value"], each(&plan["tolerated"], "service")), (&json!(1), vec!["Pair"]));
    assert_eq!(folder.run("check p.json plan.json --json", 0).json()["tolerated"], plan["tolerated"]);
    folder.run("verify p.json plan.json proof.json", 0);
    for command in ["schedule p.json plan.json", "report p.json plan.json -o page.html", "advance p.json plan.json"] {
        folder.run(command, 0);
    }
    assert!(folder.read("page.html").contains("Tolerated: Pair has 2 replicas"));
}

#[test]
fn a_partition_with_a_tolerated_violation_is_still_drained() {
    let (_, plan) = solve(&lopsided(), "--drain m0 --tolerate all", 0);
    assert_eq!((&claim(&plan, "move-cost")["value"], &plan["tolerated"]), (&json!(1), &Value::Null));
}

#[test]
fn a_tolerated_overload_stays_and_takes_no_more() {
    let services = [running("Jobs", 6, &[&[0], &[0]]), new("New", 1, 1, 11)];
    let (_, plan) = solve(&folder(diagonal(2, 10), &services[..1]), "--tolerate capacity", 0);
    assert_eq!((&claim(&plan, "move-cost")["value"], &plan["tolerated"][0]["found"]), (&json!(0), &json!(12)));
    let (_, plan) = solve(&folder(diagonal(2, 10), &services), "--tolerate capacity", 1);
    assert_eq!(claim(&plan, "unplaced")["value"], 1);
}

#[test]
fn a_rule_that_cannot_give_way_is_refused_by_name() {
    lopsided().refuse("solve p.json --tolerate capacity,size", "the rule `size` cannot be tolerated");
    lopsided().refuse("solve p.json --tolerate upgrade-domains", "did you mean `upgrade-domain`?");
    lopsided().refuse("solve p.json --minimize breach", "`breach` has a fixed place");
    let soft = with_settings(lopsided(), json!({"softRules": ["eligibility"]}));
    soft.refuse("solve p.json", "the rule `eligibility` cannot be soft");
}

#[test]
fn a_soft_rule_is_broken_only_to_place_more_and_as_little_as_can_be() {
    // The only node of the second upgrade domain has room for one replica.
    let mut cluster = nodes(&[(0, 0), (1, 0), (2, 1)], 10);
    cluster[2]["capacities"]["Memory"] = 1.into();
    let soft = |partitions| {
        with_settings(
            folder(cluster.clone(), &[new("Web", 2, 1, partitions)]),
            json!({"softRules": ["upgrade-domain"]}),
        )
    };
    let (_, plan) = solve(&soft(1), "", 0);
    assert_eq!((claim(&plan, "breach"), &plan["softBroken"]), (&Value::Null, &Value::Null));
    let folder = soft(3);
    let (run, plan) = solve(&folder, "", 0);
    run.says(&["Status: optimal", "Soft rules broken: 2 upgrade-domain"]);
    assert_eq!(plan["objectives"][1], json!({"name": "breach", "value": 2, "bound": 2}));
    assert_eq!(folder.run("check p.json plan.json --json", 0).json()["softBroken"], plan["softBroken"]);
    folder.run("advance p.json plan.json -o next.json", 0);
    assert_eq!(folder.run("check next.json --json", 1).json()["violations"], plan["softBroken"]);
}

#[test]
fn a_soft_rule_that_holds_costs_no_certificate() {
    let folder = with_settings(lopsided(), json!({"softRules": ["upgrade-domain"]}));
    let (_, plan) = solve(&folder, "--drain m3 --certificate proof.json", 0);
    assert_eq!(claim(&plan, "move-cost")["bound"], 2);
    folder.run("verify p.json plan.json proof.json", 0).says(&["legal and optimal"]);
}

#[test]
fn every_plan_that_breaks_rules_is_read_back_and_scheduled() {
    let (mut kinds, mut blocked) = ([0; 3], 0);
    for mut case in Case::many(200) {
        match case.seed % 3 {
            0 => case.description.settings.tolerate = vec!["all".into()],
            1 => {
                case.description.settings.soft_rules =
                    ["upgrade-domain", "capacity", "affinity", "avoid"].map(Into::into).into()
            }
            _ => {}
        }
        let problem: Problem = case.problem();
        // Remedies would take most of a longer limit, and any plan will do.
        let options = Options { time_limit: Duration::from_millis(300), ..case.options() };
        let plan = quorate::solve_with(&problem, &options, Fallback { best_effort: true, on_cause: None });
        let text = plan.unwrap_or_else(|error| panic!("{error}\n{case}")).to_json(&problem);
        let plan = Plan::from_json(&problem, &Source::new("plan.json", text), Fit::Exact).unwrap();
        let verdict = quorate::check_plan(&problem, &plan).unwrap();
        assert_eq!((&verdict.report.violations, &verdict.false_claims), (&plan.broken, &Vec::new()), "{case}");
        Problem::new(quorate::advance(&problem, plan.layout.as_ref().unwrap())).unwrap();
        let options = ScheduleOptions { allow_exposure: true, accept_data_loss: true, ..ScheduleOptions::default() };
        match schedule_plan(&problem, &plan, &options).unwrap() {
            Ok(schedule) if schedule.waves.is_empty() => {}
            Ok(_) => {
                let is_soft = !plan.is_best_effort() && plan.value(Objective::Breach) > Some(0);
                let is_kind = [!verdict.tolerated.is_empty(), is_soft, plan.is_best_effort()];
                kinds.iter_mut().zip(is_kind).for_each(|(count, is_it)| *count += usize::from(is_it));
            }
            // On so few and so full nodes, moves may block each other in any plan.
            Err(Refusal::Deadlock(_) | Refusal::Costly(..)) => blocked += 1,
            Err(refusal) => panic!("{refusal:?}\n{case}"),
        }
    }
    let scheduled: usize = kinds.iter().sum();
    assert!(
        std::env::var_os("QUORATE_CASES").is_some() || (!kinds.contains(&0) && 4 * blocked < scheduled),
        "{kinds:?} {blocked}"
    );
}
