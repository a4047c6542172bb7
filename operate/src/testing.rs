//! Small problems for the tests of this module and of multi-cluster changes.

use quorate_models::{Description, Layout, NodeId, NodeLoads, Placement, Problem, Replica, check, check_partition};
use serde_json::{Value, json};

pub(crate) fn problem(mut description: Value) -> Problem {
    description["version"] = 1.into();
    Problem::new(serde_json::from_value::<Description>(description).unwrap()).unwrap()
}

/// Node `nFU` is in fault domain F and upgrade domain U.
pub(crate) fn grid(faults: usize, upgrades: usize) -> Vec<Value> {
    let node =
        |f, u| json!({"name": format!("n{f}{u}"), "faultDomain": format!("fd:/{f}"), "upgradeDomain": format!("U{u}")});
    (0..faults).flat_map(|fault| (0..upgrades).map(move |upgrade| node(fault, upgrade))).collect()
}

/// A problem with a random layout today, and a random legal, complete one for which the nodes are just large enough.
pub(crate) fn random_case(seed: u64) -> (Problem, Layout) {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| try_case(&mut random)).flatten().next().unwrap()
}

fn try_case(random: &mut fastrand::Rng) -> Option<(Problem, Layout)> {
    let mut nodes = grid(random.usize(2..5), random.usize(2..5));
    random.shuffle(&mut nodes);
    nodes.truncate(random.usize(4..10));
    nodes[0]["state"] = random.choice(["up", "up", "draining", "down", "paused"])?.into();
    let services: Vec<_> = (0..random.usize(1..6)).map(|index| random_service(random, index, &nodes)).collect();
    let mut description = json!({"nodes": nodes, "services": services,
        "packages": [{"name": "P", "load": {"A": 2}}],
        "metrics": [{"name": "A", "overbooking": random.choice([0.0, 0.0, 0.5]), "transient": random.u8(..6) == 0}],
        "applications": [{"name": "App", "maximumNodes": random.choice([0, 4]),
            "metrics": [{"name": "B", "reservation": 6, "nodeCapacity": random.choice([None, Some(6), Some(6)])}]}]});
    let loose = problem(description.clone());
    let placements = loose.partition_ids().map(|id| {
        (0..60).map(|_| random_placement(random, &loose, id)).find(|placement| {
            let mut violations = Vec::new();
            check_partition(&loose, id, placement, &mut violations);
            violations.is_empty()
        })
    });
    let layout = Layout { placements: placements.collect::<Option<_>>()? };
    let (loads, slack) = (NodeLoads::new(&loose, &layout), random.choice([0, 3, 9, 30])?);
    for node in loose.node_ids() {
        for (metric, load) in loose.metrics.iter().zip(loads.on(node)) {
            description["nodes"][node.index()]["capacities"][&*metric.name] = (load + random.u64(..=slack)).into();
        }
    }
    let tight = problem(description);
    check(&tight, &layout).violations.is_empty().then_some((tight, layout))
}

fn random_service(random: &mut fastrand::Rng, index: usize, nodes: &[Value]) -> Value {
    let (stateful, target) = (random.u8(..4) > 0, random.usize(1..5));
    let count = if random.u8(..4) > 0 { target } else { random.usize(..target + 2) };
    let mut replicas: Vec<_> =
        random.choose_multiple(nodes, count).into_iter().map(|node| json!({"node": node["name"]})).collect();
    random.shuffle(&mut replicas);
    let mut service = json!({"name": format!("s{index}"), "kind": if stateful { "stateful" } else { "stateless" },
        "target": target, "domainRule": random.choice(["adaptive", "max-difference", "quorum-safe", "none"]),
        "load": {"A": random.u8(1..9), "B": random.u8(..5)}});
    if let Some(first) = replicas.first_mut() {
        first["primary"] = stateful.into();
        first["load"] = json!({"A": random.u8(1..9)});
    }
    if let Some(last) = replicas.last_mut() {
        (last["pinned"], last["moveCost"]) = ((random.u8(..4) == 0).into(), random.u8(..4).into());
    }
    if stateful && random.bool() {
        service["primaryLoad"] = json!({"A": random.u8(1..14), "B": random.u8(..5)});
    }
    match random.u8(..10) {
        0 => service["package"] = "P".into(),
        1 | 2 | 8 | 9 => service["application"] = "App".into(),
        3 => service["constraint"] = format!("NodeName != {}", nodes[1]["name"].as_str().unwrap()).into(),
        4 => service["blockedNodes"] = json!([nodes[2]["name"]]),
        5 | 6 if index > 0 => service["affinity"] = json!({"parent": "s0", "aligned": random.bool()}),
        7 if index > 0 => service["avoid"] = json!([{"service": format!("s{}", index - 1)}]),
        _ => {}
    }
    if random.u8(..4) == 0 {
        let end = random.choice(["atLeast", "atMost"]).unwrap();
        service["quotas"] = json!([{"constraint": "UpgradeDomain == U0 || FaultDomain == fd:/1", end: 1}]);
    }
    match random.u8(..16) {
        0 if index > 0 => service["near"] = json!([{"service": "s0", "within": "FaultDomain"}]),
        1 if target > 1 => service["span"] = json!([{"across": "UpgradeDomain", "atLeast": 2}]),
        _ => {}
    }
    service["partitions"] = json!([{"id": "0", "replicas": replicas}]);
    service
}

fn random_placement(random: &mut fastrand::Rng, problem: &Problem, id: quorate_models::PartitionId) -> Placement {
    let (own, mut placement) = (&problem.partitions[id], problem.partitions[id].today());
    random.shuffle(&mut placement);
    placement.resize(own.wanted as usize, Replica { node: NodeId(0), origin: None, primary: false });
    let leader = random.usize(..placement.len());
    for (position, replica) in placement.iter_mut().enumerate() {
        if replica.origin.is_none() || random.bool() {
            replica.node = NodeId::new(random.usize(..problem.nodes.len()));
        }
        replica.primary = position == leader && problem.service_of(id).stateful;
    }
    placement
}
