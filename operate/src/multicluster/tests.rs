use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use quorate_models::{Name, NodeState, Problem, check};
use serde_json::json;

use super::*;
use crate::testing::problem;
use crate::{ScheduleOptions, replay};
use quorate_solver::Options;

fn ids(letters: &str) -> Vec<Name> {
    letters.chars().map(|letter| letter.to_string().into()).collect()
}

fn configuration(letters: &str, second: i64) -> Configuration {
    Configuration { clusters: ids(letters), timestamp: Timestamp::from_second(second).unwrap(), comment: String::new() }
}

fn network(channel: Option<Configuration>, seen: &[Option<Configuration>]) -> Network {
    let silo = |(at, seen): (usize, &Option<_>)| Silo {
        name: format!("s{at}").into(),
        cluster: "a".into(),
        seen: seen.clone(),
    };
    Network { channel, silos: seen.iter().enumerate().map(silo).collect(), ..Network::default() }
}

proptest! {
    #[test]
    fn any_order_of_gossip_converges_on_the_newest_configuration_unless_there_is_a_rival(
        held in prop::collection::vec(prop::option::of(("[abc]{0,2}", 0..6i64)), 2..7),
        seed: u64,
    ) {
        let held: Vec<_> = held.iter().map(|held| held.as_ref().map(|(list, at)| configuration(list, *at))).collect();
        let before = network(held[0].clone(), &held[1..]);
        let newest = held.iter().flatten().map(|copy| copy.timestamp).max();
        let mut now: Vec<_> = held.iter().map(Option::as_ref).collect();
        let mut random = fastrand::Rng::with_seed(seed);
        while now.iter().any(|copy| copy.map(|copy| copy.timestamp) != newest) {
            let (from, to) = (random.usize(..now.len()), random.usize(..now.len()));
            now[to] = Configuration::merge(now[to], now[from]);
        }
        prop_assert_eq!(now.iter().all(|&copy| copy == before.in_force()), before.rivals().is_empty());
        prop_assert!(now.iter().all(|&own| now.iter().all(|&other| Configuration::merge(own, other) == own)));
    }
}

#[test]
fn the_default_applies_only_while_the_configuration_is_null() {
    let mut network = Network { default: Some(ids("ab")), ..network(None, &[None]) };
    assert_eq!((network.joined(), network.lagging().count()), (&ids("ab")[..], 0));
    network.channel = Some(configuration("", 1));
    assert_eq!((network.joined(), network.lagging().count()), (&[][..], 1));
}

#[test]
fn an_injection_is_refused_for_each_of_its_reasons() {
    let current = Some(configuration("ab", 5));
    let (calm, lagging) = (network(current.clone(), std::slice::from_ref(&current)), network(current, &[None]));
    assert_eq!(calm.admit(&configuration("abc", 6), false), Ok(()));
    assert_eq!(calm.admit(&configuration("ac", 6), true), Err(InjectError::AddsAndRemoves(ids("c"), ids("b"))));
    assert!(matches!(calm.admit(&configuration("abc", 5), true), Err(InjectError::NotNewer(_))));
    assert!(matches!(calm.admit(&configuration("ab#", 6), true), Err(InjectError::InvalidId(_))));
    assert_eq!(lagging.admit(&configuration("a", 6), false), Err(InjectError::Lagging(vec!["s0".into()])));
    assert_eq!(lagging.admit(&configuration("a", 6), true), Ok(()));
}

#[test]
fn the_simulation_agrees_with_what_can_be_worked_out() {
    let options = GossipOptions::default();
    // One silo draws the channel at its first turn, which is uniform over an interval.
    let alone = Wait::estimate(&[1], &options);
    assert!((13.0..18.0).contains(&alone.median.as_secs_f64()) && alone.percentile_99.as_secs() < 32, "{alone:?}");
    // The median of the highest of 870 geometric waits, with a chance of 1 in 31 for each turn of 30.75 s.
    let turns = (1.0 - 0.5f64.powf(1.0 / 870.0)).ln() / (30.0f64 / 31.0).ln();
    let large = Wait::estimate(&[300; 3], &options);
    assert!((large.median.as_secs_f64() / (turns * 30.75) - 1.0).abs() < 0.05, "{large:?}");
    assert_eq!((large.expected.as_secs(), large), (294, Wait::estimate(&[300; 3], &options)));
    assert_eq!(Wait::estimate(&[], &options).median, Duration::ZERO);
}

/// Four clusters of three nodes, each active or not, and replicas on any of them.
fn random_problem(random: &mut fastrand::Rng, joined: &[Name]) -> Problem {
    let mut nodes = Vec::new();
    for cluster in ids("abcd") {
        let states = if random.u8(..4) == 0 { ["down"; 4] } else { ["up", "up", "up", "paused"] };
        nodes.extend((0..3).map(|at| {
            json!({"name": format!("{cluster}{at}"), "cluster": cluster, "upgradeDomain": at, "faultDomain": at,
                "state": random.choice(states), "capacities": {"M": random.u8(6..14)}})
        }));
    }
    let service = |index| {
        let target = random.usize(1..4);
        let chosen = random.choose_multiple(&nodes, target).into_iter().enumerate();
        let replicas: Vec<_> = chosen.map(|(at, node)| json!({"node": node["name"], "primary": at == 0})).collect();
        json!({"name": format!("s{index}"), "kind": "stateful", "target": target, "singleInstance": target == 1,
            "load": {"M": random.u8(1..6)}, "partitions": [{"id": "0", "replicas": replicas}]})
    };
    let services: Vec<_> = (0..4).map(service).collect();
    problem(
        json!({"nodes": nodes, "services": services, "settings": {"clusterMoveCost": 5}, "multiCluster": {"default": joined}}),
    )
}

/// Carries out `runbook`, holding each injection and each wave to its rules.
fn carry_out(runbook: &Runbook, mut network: Network, options: &ScheduleOptions) -> (Network, Problem) {
    let (problem, goal) = (&runbook.problem, runbook.outcome.layout.as_ref().unwrap());
    let mut description = quorate_models::advance(problem, goal);
    for (second, task) in (1..).zip(&runbook.tasks) {
        match task {
            Task::Inject(clusters) => {
                let next = Configuration { clusters: clusters.clone(), ..configuration("", second) };
                network.admit(&next, false).unwrap();
                network.channel = Some(next);
            }
            Task::AwaitGossip => network.silos[0].seen = network.in_force().cloned(),
            Task::MoveReplicas => {
                replay(problem, goal, &runbook.schedule, options).unwrap();
                assert_eq!(network.lagging().count(), 0);
                for to in runbook.schedule.steps().filter_map(|step| step.to.filter(|_| step.action.name() != "swap")) {
                    assert!(network.joined().contains(description.nodes[to].cluster.as_ref().unwrap()));
                }
            }
            Task::StopSilos(clusters) => {
                for (at, node) in description.nodes.iter_mut().enumerate() {
                    if clusters.contains(node.cluster.as_ref().unwrap()) {
                        assert!(goal.placements.iter().flatten().all(|replica| replica.node.index() != at));
                        node.state = NodeState::Down;
                    }
                }
            }
            _ => {}
        }
    }
    (network, Problem::new(description).unwrap())
}

#[test]
fn every_runbook_is_legal_at_each_step_and_ends_in_a_legal_layout() {
    let (mut swaps, mut refused) = (0, 0);
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [from, target] = [0, 1].map(|least| {
            let count = random.usize(least..5);
            random.choose_multiple(ids("abcd"), count)
        });
        let today = random_problem(&mut random, &from);
        let before = Network { default: Some(from.clone()), ..network(None, &[None]) };
        let schedule = ScheduleOptions { allow_exposure: seed % 2 == 0, ..ScheduleOptions::default() };
        let (solver, gossip) = (Options::default(), GossipOptions::default());
        match plan_change(
            &today,
            &before,
            &target,
            &ChangeOptions { solver, schedule: schedule.clone(), gossip, now: Timestamp::UNIX_EPOCH },
        ) {
            Ok(runbook) => {
                let (after, settled) = carry_out(&runbook, before, &schedule);
                assert_eq!(check(&settled, &quorate_models::Layout::today(&settled)).violations, [], "seed {seed}");
                let differs = |one: &[Name], other: &[Name]| usize::from(one.iter().any(|id| !other.contains(id)));
                assert_eq!(differs(after.joined(), &target) + differs(&target, after.joined()), 0);
                let injections = runbook.tasks.iter().filter(|task| matches!(task, Task::Inject(_))).count();
                assert_eq!(injections, differs(&from, &target) + differs(&target, &from));
                swaps += injections / 2;
            }
            Err(ChangeError::CannotHold(..) | ChangeError::Unsafe(..) | ChangeError::QuorumLost(_)) => refused += 1,
            Err(other) => panic!("seed {seed}: {other}"),
        }
    }
    assert!(swaps > 5 && refused > 5, "{swaps} {refused}");
}
