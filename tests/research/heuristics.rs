use std::time::Duration;

use fastrand::Rng;
use quorate::solver::heuristics::Heuristic;
use quorate::{Cost, Family, Objective, Options, Problem, Report, Status};
use serde_json::{Value, json};

fn schedule(heuristic: Heuristic, problem: &Problem, options: &Options) -> Report {
    quorate::check(problem, &heuristic.schedule(problem, options), options.max_move_cost).report
}

fn within(milliseconds: u64, objective: Objective) -> Options {
    Options { time_limit: Duration::from_millis(milliseconds), minimize: vec![objective], ..Options::default() }
}

/// A tiny problem that draws on every kind of rule.
fn make_problem(rng: &mut Rng) -> Value {
    let count = rng.usize(3..8);
    let node = |index| {
        json!({"name": format!("n{index}"), "faultDomain": format!("fd:/{}/{}", rng.u8(..3), rng.u8(..2)),
               "upgradeDomain": rng.u8(..3), "capacities": {"Cpu": rng.u8(12..30)},
               "state": rng.choice(["up", "up", "up", "up", "up", "up", "up", "draining", "down", "paused"])})
    };
    let nodes: Vec<_> = (0..count).map(node).collect();
    let service = |index| {
        let stateful = rng.bool();
        let homes = rng.choose_multiple(0..count, rng.clone().usize(..4));
        let replica = |(at, home)| json!({"node": format!("n{home}"), "primary": stateful && at == 0, "pinned": (home + index) % 7 == 6});
        let replicas: Vec<_> = homes.into_iter().enumerate().map(replica).collect();
        let mut service = json!({"name": format!("s{index}"), "kind": if stateful { "stateful" } else { "stateless" },
            "target": rng.u8(1..4), "load": {"Cpu": rng.u8(..9)}, "partitions": [{"id": "0", "replicas": replicas}],
            "domainRule": rng.choice(["adaptive", "max-difference", "quorum-safe", "none"])});
        let (key, value) = match rng.u8(..13) {
            0 if index > 0 => ("affinity", json!({"parent": "s0"})),
            1 if index > 0 && !stateful => ("target", json!(-1)),
            2 if !stateful => ("policies", json!([{"kind": "multiple-per-node"}])),
            3 => ("policies", json!([{"kind": "all-or-nothing"}])),
            4 => ("application", json!("app")),
            5 => ("package", json!("code")),
            6 if stateful => ("primaryLoad", json!({"Cpu": 11})),
            7 => ("avoid", json!([{"service": "s1"}])),
            8 => ("quotas", json!([{"constraint": "FaultDomain ^ fd:/0", "atLeast": 1, "atMost": 2}])),
            9 if index > 1 => ("near", json!([{"service": "s1", "within": "FaultDomain"}])),
            _ => ("moveCost", json!(rng.choice(["zero", "low", "medium", "very-high"]))),
        };
        service[key] = value;
        service
    };
    json!({"version": 1, "nodes": nodes, "services": (0..4).map(service).collect::<Vec<_>>(),
           "metrics": [{"name": "Cpu", "buffer": 0.2}], "packages": [{"name": "code", "load": {"Cpu": 2}}],
           "applications": [{"name": "app", "maximumNodes": 3, "metrics": [{"name": "Cpu", "reservation": 4, "nodeCapacity": 12}]}]})
}

#[test]
fn heuristics_follow_every_rule_and_never_beat_the_optimum() {
    let (mut feasible, mut legal, mut optimal) = (0, [0; 3], [0; 3]);
    for seed in 0..120 {
        let Ok(loaded) = quorate::load_text(&make_problem(&mut Rng::with_seed(seed)).to_string()) else { continue };
        let objective =
            [Objective::MoveCost, Objective::Peak, Objective::Nodes, Objective::Imbalance][seed as usize % 4];
        let plan = quorate::solve(&loaded.problem, &within(20_000, objective)).unwrap();
        let order = Objective::order(&loaded.problem, &[objective]);
        let best: Vec<_> = plan.objectives.iter().map(|measured| measured.value).collect();
        feasible += usize::from(plan.status == Status::Optimal);
        for (index, heuristic) in Heuristic::ALL.into_iter().enumerate() {
            let limit = if heuristic == Heuristic::Annealing { 25 } else { 20_000 };
            let report = schedule(heuristic, &loaded.problem, &within(limit, objective));
            if report.violations.is_empty() {
                assert!(plan.status == Status::Optimal && report.values.ranked(&order) >= best, "seed {seed}");
                legal[index] += 1;
                optimal[index] += usize::from(report.values.ranked(&order) == best);
            }
        }
    }
    assert!(feasible >= 60, "{feasible}");
    assert!(legal.iter().all(|count| count * 10 >= feasible * 9), "{legal:?} of {feasible}");
    assert!(optimal.iter().all(|count| count * 2 >= feasible), "{optimal:?} of {feasible}");
}

#[test]
fn annealing_escapes_the_packing_that_first_fit_misses() {
    let problem = quorate::load_text("1 10 4  5 1  4 1  3 3  2 1").unwrap().problem;
    let bins = |heuristic| schedule(heuristic, &problem, &within(300, Objective::Nodes)).values[Objective::Nodes];
    assert_eq!((bins(Heuristic::FirstFitDecreasing), bins(Heuristic::Annealing)), (3, 2));
}

#[test]
fn greedy_heuristics_repeat_themselves_and_keep_to_a_budget() {
    let problem = Problem::new(quorate::generate(Family::Balance, 12, 40, 3).unwrap()).unwrap();
    let free = within(20_000, Objective::Peak);
    for heuristic in [Heuristic::FirstFitDecreasing, Heuristic::LeastLoaded] {
        assert_eq!(heuristic.schedule(&problem, &free), heuristic.schedule(&problem, &free));
        let spend = |options: &Options| schedule(heuristic, &problem, options).values[Objective::MoveCost];
        let (repairing, levelling) = (spend(&Options::default()), spend(&free));
        assert!(repairing < levelling);
        let tight = Options { max_move_cost: Some(Cost(repairing.midpoint(levelling))), ..free.clone() };
        assert_eq!(schedule(heuristic, &problem, &tight).violations, []);
    }
}
