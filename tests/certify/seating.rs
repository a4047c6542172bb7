//! The search for one partition's seats, on more nodes than exhaustive search of whole layouts can take.

use fastrand::Rng;
use quorate::models::{PartitionId, Replica, check_partition};
use quorate::{Problem, Rule};
use quorate_proof::{BOUND_EFFORT, Seat, choose_seats, seats};
use serde_json::{Value, json};

const NODES: usize = 10;

fn draw(rng: &mut Rng) -> Problem {
    let node = |index| {
        json!({"name": format!("n{index}"), "faultDomain": format!("fd:/{}/{}", rng.u8(..3), rng.u8(..2)),
               "upgradeDomain": rng.u8(..4), "properties": {"A": rng.u8(..3) == 0, "B": rng.bool()},
               "state": rng.choice(["up", "up", "up", "up", "up", "up", "up", "up", "draining", "paused"])})
    };
    let (nodes, target) = (Vec::from_iter((0..NODES).map(node)), rng.usize(2..=5));
    let homes = rng.choose_multiple(0..NODES, target - 1);
    let replicas: Value =
        homes.iter().map(|home| json!({"node": format!("n{home}"), "pinned": rng.u8(..8) == 0})).collect();
    let quotas = json!([{"constraint": "A == true", "atLeast": rng.u8(..3)}, {"constraint": "B == true", "atMost": rng.u8(1..4)}]);
    let service = json!({"name": "s", "kind": "stateless", "target": target, "quotas": quotas,
        "domainRule": rng.choice(["max-difference", "quorum-safe", "none"]), "partitions": [{"id": "0", "replicas": replicas}]});
    quorate::load_text(&json!({"version": 1, "nodes": nodes, "services": [service]}).to_string()).unwrap().problem
}

#[test]
fn the_search_finds_the_cheapest_seats_or_stops_with_a_true_bound() {
    let (mut rng, id, mut outcomes) = (Rng::with_seed(5), PartitionId(0), [0; 2]);
    for case in 0..300 {
        let problem = draw(&mut rng);
        let (count, seats) = (problem.partitions[id].wanted, Vec::from_iter(seats(&problem, id)));
        let seats: Vec<(Seat, i64)> = seats.into_iter().map(|seat| (seat, rng.i64(-3..6))).collect();
        let cost_if_legal = |chosen: &[usize]| {
            let replica = |&at: &usize| Replica { node: seats[at].0.node, origin: None, primary: false };
            let mut violations = Vec::new();
            check_partition(&problem, id, &Vec::from_iter(chosen.iter().map(replica)), &mut violations);
            let rules = [Rule::FaultDomain, Rule::UpgradeDomain, Rule::Quota, Rule::OnePerNode];
            let is_legal = violations.iter().all(|violation| !rules.contains(&violation.rule))
                && (0..seats.len()).all(|at| !seats[at].0.is_required || chosen.contains(&at));
            (is_legal && chosen.len() == count as usize).then(|| chosen.iter().map(|&at| seats[at].1).sum::<i64>())
        };
        let sets = (0u32..1 << seats.len()).filter(|set| set.count_ones() == count);
        let least =
            sets.filter_map(|set| cost_if_legal(&Vec::from_iter((0..NODES).filter(|at| set >> at & 1 == 1)))).min();
        let whole = choose_seats(&problem, id, count, &seats, BOUND_EFFORT, &|| false);
        assert_eq!(
            (whole.least, whole.chosen.map(|chosen| cost_if_legal(&chosen))),
            (least, least.map(Some)),
            "case {case}"
        );
        let hurried = choose_seats(&problem, id, count, &seats, 0, &|| true).least;
        assert!(least.is_none() || hurried.is_some_and(|bound| Some(bound) <= least), "case {case}");
        outcomes[usize::from(least.is_some())] += 1;
    }
    assert!(outcomes.iter().all(|&cases| cases > 50), "{outcomes:?}");
}
