mod acceptance;
mod replanning;

use std::collections::HashSet;

use quorate_models::{Form, Placement, Replica, Subproblem};
use serde_json::{Value, json};

use super::route::Route;
use super::*;
use crate::testing::{grid, problem, random_case};
use quorate_solver::engine::LoadTracker;

fn exposing() -> ScheduleOptions {
    ScheduleOptions { allow_exposure: true, accept_data_loss: true, ..ScheduleOptions::default() }
}

/// Today's layout with each replica on a `from` node moved to the `to` node.
fn moved(problem: &Problem, moves: &[(usize, &str, &str)]) -> Layout {
    let node = |name: &str| problem.node_ids().find(|&id| &*problem.nodes[id].name == name).unwrap();
    let mut layout = Layout::today(problem);
    for &(partition, from, to) in moves {
        layout.placements[partition].iter_mut().find(|replica| replica.node == node(from)).unwrap().node = node(to);
    }
    layout
}

fn service(name: &str, load: u32, nodes: &[&str]) -> Value {
    let replicas: Vec<_> = nodes.iter().map(|node| json!({"node": node, "primary": *node == nodes[0]})).collect();
    json!({"name": name, "kind": "stateful", "target": nodes.len(), "load": {"M": load},
        "partitions": [{"id": "0", "replicas": replicas}]})
}

fn sized(capacities: &[u32]) -> Vec<Value> {
    (0..).zip(capacities).map(|(at, size)| json!({"name": format!("n{at}"), "capacities": {"M": size}})).collect()
}

fn told(problem: &Problem, schedule: &Schedule) -> Vec<Vec<String>> {
    schedule.waves.iter().map(|wave| wave.iter().map(|step| step.describe(problem)).collect()).collect()
}

#[test]
fn a_move_waits_for_the_room_that_another_leaves() {
    let problem =
        problem(json!({"nodes": sized(&[10; 3]), "services": [service("a", 6, &["n0"]), service("b", 6, &["n1"])]}));
    let found = schedule(&problem, &moved(&problem, &[(0, "n0", "n1"), (1, "n1", "n2")]), &exposing()).unwrap();
    assert_eq!(told(&problem, &found), [["move b from n1 to n2"], ["move a from n0 to n1"]]);
}

#[test]
fn services_that_avoid_each_other_never_meet_on_the_way() {
    let order = |nodes: usize, b_goes_to| {
        let mut services = [service("a", 1, &["n0"]), service("b", 1, &["n1"])];
        services[0]["avoid"] = json!([{"service": "b"}]);
        let problem = problem(json!({"nodes": sized(&vec![10; nodes]), "services": services}));
        let found = schedule(&problem, &moved(&problem, &[(0, "n0", "n1"), (1, "n1", b_goes_to)]), &exposing());
        found.map(|found| told(&problem, &found))
    };
    assert_eq!(order(3, "n2").unwrap(), [["move b from n1 to n2"], ["move a from n0 to n1"]]);
    assert_eq!(order(3, "n0").unwrap().len(), 3, "a trade goes through the spare node");
    let Err(Refusal::Deadlock(blocked)) = order(2, "n0") else { panic!("a trade without a spare node has no order") };
    assert_eq!(Vec::from_iter(blocked.iter().map(|entry| entry.rule)), [Rule::Avoid; 2]);
}

#[test]
fn a_deadlock_goes_through_a_spare_node_or_is_named() {
    let trade = |spare| {
        let services = [service("a", 6, &["n0"]), service("b", 6, &["n1"])];
        let problem = problem(json!({"nodes": sized(&[10, 10, spare]), "services": services}));
        schedule(&problem, &moved(&problem, &[(0, "n0", "n1"), (1, "n1", "n0")]), &exposing())
    };
    let found = trade(6).unwrap();
    assert_eq!((found.waves.len(), found.extra_cost), (3, Cost(10)));
    assert_eq!(found.steps().filter(|step| step.detour).count(), 1);
    let Err(Refusal::Deadlock(blocked)) = trade(5) else { panic!() };
    let waits: Vec<_> = blocked.iter().map(|entry| (entry.missing, entry.waits_for.clone())).collect();
    assert_eq!(waits, [(2, vec![1]), (2, vec![0])]);
}

#[test]
fn a_bystander_steps_aside_where_no_mover_fits_the_spare() {
    let services = [service("a", 6, &["n0"]), service("b", 6, &["n1"]), service("small", 2, &["n1"])];
    let problem = problem(json!({"nodes": sized(&[6, 12, 2]), "services": services}));
    let found = schedule(&problem, &moved(&problem, &[(0, "n0", "n1"), (1, "n1", "n0")]), &exposing()).unwrap();
    let steps = told(&problem, &found).concat();
    assert_eq!((&*steps[0], &*steps[3]), ("move small from n1 to n2", "move small from n2 to n1"));
    assert_eq!(found.extra_cost, Cost(20));
}

#[test]
fn a_pinned_bystander_never_steps_aside() {
    let mut services = [service("a", 6, &["n0"]), service("b", 6, &["n1"]), service("small", 2, &["n1"])];
    services[2]["partitions"][0]["replicas"][0]["pinned"] = true.into();
    let problem = problem(json!({"nodes": sized(&[6, 12, 2]), "services": services}));
    let found = schedule(&problem, &moved(&problem, &[(0, "n0", "n1"), (1, "n1", "n0")]), &exposing());
    assert!(matches!(found, Err(Refusal::Deadlock(_))), "{found:?}");
}

#[test]
fn a_quota_orders_the_steps_or_marks_one_that_must_break_it() {
    let marks = |most: u32| {
        let mut own = service("a", 1, &["n0", "n1"]);
        own["quotas"] = json!([{"constraint": "NodeName == n0 || NodeName == n3", "atLeast": 1, "atMost": most}]);
        own["partitions"][0]["replicas"][0]["load"] = json!({"M": 2});
        let problem = problem(json!({"nodes": sized(&[10; 4]), "services": [own]}));
        let found = schedule(&problem, &moved(&problem, &[(0, "n0", "n2"), (0, "n1", "n3")]), &exposing()).unwrap();
        assert!(found.steps().all(|step| !step.is_forced()));
        Vec::from_iter(found.steps().map(|step| (step.to.unwrap().0, step.breaks.clone())))
    };
    assert_eq!(marks(2), [(3, vec![]), (2, vec![])]);
    assert_eq!(Vec::from_iter(marks(1).into_iter().map(|(_, breaks)| breaks)), [vec![Rule::Quota], vec![]]);
}

#[test]
fn draining_a_node_of_a_square_grid_needs_exposure_for_one_wave() {
    let problem = problem(json!({"nodes": grid(3, 3), "services": [service("a", 1, &["n00", "n11", "n22"])]}));
    let goal = moved(&problem, &[(0, "n00", "n01"), (0, "n11", "n10")]);
    assert_eq!(schedule(&problem, &goal, &ScheduleOptions::default()), Err(Refusal::Exposure(vec![PartitionId(0)])));
    let found = schedule(&problem, &goal, &exposing()).unwrap();
    let marks: Vec<_> = found.steps().map(|step| (step.exposed, step.breaks.clone())).collect();
    assert_eq!(marks, [(true, vec![Rule::UpgradeDomain]), (false, vec![])]);
}

#[test]
fn a_stateless_partition_is_refused_only_if_one_domain_could_take_it_below_its_minimum() {
    let drain = |minimum: u32| {
        let replicas = ["n00", "n11", "n22"].map(|node| json!({"node": node}));
        let web = json!({"name": "web", "kind": "stateless", "target": 3, "minimum": minimum,
            "partitions": [{"id": "0", "replicas": replicas}]});
        let problem = problem(json!({"nodes": grid(3, 3), "services": [web]}));
        schedule(&problem, &moved(&problem, &[(0, "n00", "n01"), (0, "n11", "n10")]), &ScheduleOptions::default())
    };
    let marks: Vec<_> = drain(1).unwrap().steps().map(|step| (step.exposed, step.at_risk)).collect();
    assert_eq!(marks, [(true, false), (false, false)]);
    assert_eq!(drain(2), Err(Refusal::Exposure(vec![PartitionId(0)])));
}

#[test]
fn replicas_that_would_cross_each_other_stay_in_their_own_domains() {
    let problem = problem(json!({"nodes": grid(3, 5), "services": [service("a", 1, &["n00", "n11", "n22"])]}));
    let goal = moved(&problem, &[(0, "n11", "n23"), (0, "n22", "n14")]);
    let found = schedule(&problem, &goal, &ScheduleOptions::default()).unwrap();
    assert_eq!(told(&problem, &found).concat(), ["move a from n11 to n14", "move a from n22 to n23"]);
}

#[test]
fn a_free_domain_spares_the_exposure() {
    let problem = problem(json!({"nodes": grid(3, 4), "services": [service("a", 1, &["n00", "n11", "n22"])]}));
    let goal = moved(&problem, &[(0, "n00", "n01"), (0, "n11", "n10")]);
    let found = schedule(&problem, &goal, &ScheduleOptions::default()).unwrap();
    assert_eq!((found.waves.len(), found.extra_cost), (3, Cost(10)));
    assert!(found.steps().all(|step| !step.exposed && step.breaks.is_empty()));
}

#[test]
fn an_exposure_begins_only_when_there_is_room_to_end_it() {
    let mut nodes = grid(3, 3);
    nodes[3]["capacities"] = json!({"M": 1});
    let services = [service("a", 1, &["n00", "n11", "n22"]), service("b", 1, &["n10"])];
    let problem = problem(json!({"nodes": nodes, "services": services}));
    let goal = moved(&problem, &[(0, "n00", "n01"), (0, "n11", "n10"), (1, "n10", "n20")]);
    let found = schedule(&problem, &goal, &exposing()).unwrap();
    assert_eq!(told(&problem, &found)[0], ["move b from n10 to n20"]);
}

#[test]
fn a_move_that_parts_a_child_from_its_parent_is_marked() {
    let mut child = service("child", 1, &["n0"]);
    child["affinity"] = json!({"parent": "parent"});
    let problem = problem(json!({"nodes": sized(&[9, 9]), "services": [service("parent", 1, &["n0"]), child]}));
    let found = schedule(&problem, &moved(&problem, &[(0, "n0", "n1"), (1, "n0", "n1")]), &exposing()).unwrap();
    assert_eq!(found.waves.len(), 1);
    assert!(found.steps().all(|step| step.breaks == [Rule::Affinity]));
}

#[test]
fn a_best_effort_goal_may_keep_todays_breaches_but_not_add_any() {
    let services = [service("a", 12, &["n0"]), service("b", 6, &["n0"])];
    let problem = problem(json!({"nodes": sized(&[10, 10]), "services": services}));
    let (eased, shifted) = (moved(&problem, &[(1, "n0", "n1")]), moved(&problem, &[(0, "n0", "n1")]));
    let lenient = ScheduleOptions { best_effort: true, ..exposing() };
    assert!(matches!(schedule(&problem, &eased, &exposing()), Err(Refusal::Illegal(_))));
    assert_eq!(told(&problem, &schedule(&problem, &eased, &lenient).unwrap()), [["move b from n0 to n1"]]);
    assert!(matches!(schedule(&problem, &shifted, &lenient), Err(Refusal::Illegal(_))));
}

#[test]
fn the_replay_refuses_each_kind_of_damage() {
    let problem =
        problem(json!({"nodes": sized(&[10; 3]), "services": [service("a", 6, &["n0"]), service("b", 6, &["n1"])]}));
    let goal = moved(&problem, &[(0, "n0", "n1"), (1, "n1", "n2")]);
    let sound = schedule(&problem, &goal, &exposing()).unwrap();
    let refusal = |damage: fn(&mut Vec<Vec<Step>>)| {
        let mut damaged = sound.clone();
        damage(&mut damaged.waves);
        replay(&problem, &goal, &damaged, &exposing()).unwrap_err().reason
    };
    assert_eq!(refusal(|waves| *waves = vec![waves.concat()]), "n1 rises to 12 of M, past 10");
    assert_eq!(refusal(|waves| waves.truncate(1)), "a does not end as planned");
    assert!(refusal(|waves| waves[0] = [waves[0].clone(), waves[0].clone()].concat()).ends_with("a second action"));
    assert!(refusal(|waves| waves[0][0].from = Some(NodeId(0))).ends_with("is not there"));
    assert!(refusal(|waves| waves[0][0].exposed = true).ends_with("exposure is wrong"));
}

/// Whether some order of the partition's moves, adds and drops keeps the domain rules at each step.
///
/// The cluster also refuses a step that leaves a replica where it may not stay, so such an order is no cleaner.
fn has_clean_order(problem: &Problem, id: PartitionId, now: &[Replica], goal: &[Replica]) -> bool {
    let mut violations = Vec::new();
    quorate_models::check_partition(problem, id, now, &mut violations);
    if violations.iter().any(|violation| matches!(violation.rule, Rule::FaultDomain | Rule::UpgradeDomain)) {
        return false;
    }
    let absent = |from: &[Replica], replica: &Replica| from.iter().all(|other| other.node != replica.node);
    let mut pending = goal.iter().filter(|replica| absent(now, replica)).peekable();
    pending.peek().is_none()
        || pending.any(|next| {
            let others = now.iter().filter(|other| next.origin.is_none() || other.origin != next.origin);
            let then: Vec<_> = others.chain([next]).copied().collect();
            then.iter().all(|replica| problem.may_stay(id, replica.node)) && has_clean_order(problem, id, &then, goal)
        })
}

/// Whether the remaining steps fit one at a time, by trying every order.
fn has_room_in_some_order(routes: &[Route], tracker: &LoadTracker, seen: &mut HashSet<Vec<Placement>>) -> bool {
    let choices = |at: usize| routes[at].choices().into_iter().map(move |(change, _)| (at, change));
    let next: Vec<_> = (0..routes.len()).flat_map(choices).collect();
    next.is_empty()
        || seen.insert(routes.iter().map(Route::placement).collect())
            && next.into_iter().any(|(at, change)| {
                let (mut tracker, mut routes) = (tracker.clone(), routes.to_vec());
                let (gains, releases) = routes[at].charges(change);
                let fits = tracker.shortfall(&gains).is_none();
                tracker.add(&gains);
                tracker.remove(&releases);
                routes[at] = routes[at].after(change);
                fits && has_room_in_some_order(&routes, &tracker, seen)
            })
}

#[test]
fn random_plans_pass_the_replay_and_are_refused_or_marked_only_where_no_order_avoids_it() {
    let (mut deadlocks, mut detours, mut marked) = (0, 0, 0);
    for seed in 0..4000 {
        let (problem, goal) = random_case(seed);
        let throttle = |every: u64| NonZeroUsize::new((seed % every) as usize);
        let options = ScheduleOptions { max_per_node: throttle(3), max_per_wave: throttle(5), ..exposing() };
        match schedule(&problem, &goal, &options) {
            Ok(found) => detours += found.steps().filter(|step| step.detour).count(),
            Err(Refusal::Deadlock(blocked)) => {
                let setting = Setting::new(&problem, &options);
                let routes: Vec<_> =
                    problem.partition_ids().map(|id| Route::new(&setting, id, &goal.placements[id])).collect();
                let tracker = LoadTracker::new(&problem, &Layout::today(&problem));
                assert!(!has_room_in_some_order(&routes, &tracker, &mut HashSet::new()), "seed {seed}");
                deadlocks += usize::from(!blocked.is_empty());
            }
            Err(other) => panic!("seed {seed}: {other}"),
        }
        let mut roomy = Subproblem::from(problem.clone());
        roomy.lift(|id, _| matches!(problem.couplings()[id].form(), Form::Sharing(_)));
        roomy.nodes_mut().iter_mut().for_each(|node| node.capacities.fill(None));
        let problem = roomy.build();
        let found = schedule(&problem, &goal, &options).unwrap();
        // While a draining node is active, the cluster's domain rules are not the plan's.
        let is_plain = problem.nodes[0].state != NodeState::Draining;
        let is_uneven =
            |step: &&Step| step.breaks.iter().any(|rule| matches!(rule, Rule::FaultDomain | Rule::UpgradeDomain));
        for step in found.steps().filter(|_| is_plain).filter(is_uneven) {
            let (own, planned) = (&problem.partitions[step.partition], &goal.placements[step.partition]);
            let only_moves = own.running.len() == planned.len();
            assert!(!only_moves || !has_clean_order(&problem, step.partition, &own.today(), planned), "seed {seed}");
            marked += 1;
        }
    }
    assert!(deadlocks > 0 && detours > 5 && marked > 20, "{deadlocks} {detours} {marked}");
}
