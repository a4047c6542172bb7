//! The indexed evaluation of constraints agrees with that of each node alone.

use fastrand::Rng;
use quorate_grammar::{Constraint, Pass};
use quorate_models::NodeState;
use serde_json::{Value, json};

use crate::{build, service};

const PROPERTIES: [&str; 4] = ["A", "B", "NodeType", "FaultDomain"];
const VALUES: [&str; 11] = ["0", "-0", "1", "1.0", "+1e0", "x", "X", "fd:/a", "FD:/a", "fd:/a/b", "t0"];

fn pick(rng: &mut Rng, options: &[&'static str]) -> &'static str {
    options[rng.usize(..options.len())]
}

fn properties(rng: &mut Rng) -> Value {
    let drawn = PROPERTIES.map(|name| (rng.u8(..3) == 0).then(|| (name, pick(rng, &VALUES))));
    drawn.into_iter().flatten().collect()
}

fn constraint(rng: &mut Rng) -> String {
    let mut comparison = || match pick(rng, &["==", "!=", "!=", "^", "!^", ">="]) {
        ">=" => format!("{} >= 1", pick(rng, &PROPERTIES)),
        operator => format!("{} {operator} {}", pick(rng, &PROPERTIES), pick(rng, &VALUES)),
    };
    let [a, b] = [comparison(), comparison()];
    [format!("{a} && {b}"), format!("!({a}) || {b}"), a, String::new()][rng.usize(..4)].clone()
}

#[test]
fn a_pool_holds_the_nodes_that_pass_alone_and_their_domains() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let types: Value = ["t0", "t1"].map(|name| json!({"name": name, "properties": properties(rng)})).into();
        let mut node = |index: u32| {
            json!({"name": format!("n{index}"), "type": pick(rng, &["t0", "t1"]), "properties": properties(rng),
                "faultDomain": pick(rng, &VALUES), "state": pick(rng, &["up", "up", "up", "paused"])})
        };
        let nodes: Value = (0..16).map(&mut node).collect();
        let mut constrained = |index: u32| {
            let blocked = [format!("n{index}")];
            service("", json!({"name": index.to_string(), "constraint": constraint(rng), "blockedNodes": blocked}))
        };
        let services: Value = (0..16).map(&mut constrained).collect();
        let problem = build(json!({"nodeTypes": types, "nodes": nodes, "services": services})).unwrap();
        for (index, written) in problem.description.services.iter().enumerate() {
            let constraint = Constraint::parse(&written.constraint).unwrap();
            let pool = &problem.pools[problem.services[index].pool];
            for (node, properties) in problem.description.node_properties().enumerate() {
                let passes = constraint.matches(Pass::Ordinary, |name| properties.get(name).copied());
                let is_usable = node != index && problem.nodes[node].state == NodeState::Up;
                assert_eq!(pool.eligible[node], passes && is_usable, "{} on {properties:?}", written.constraint);
            }
            assert_eq!(pool.live, problem.domains_holding(&pool.eligible), "seed {seed}");
        }
    }
}

#[test]
fn the_clusters_constraint_binds_every_service_but_the_systems_own() {
    let own = |name: &str| crate::service("", json!({"name": name, "constraint": "NodeName == a || NodeName == b"}));
    let fields = |constraint: &str| json!({"settings": {"constraint": constraint}, "services": [own("fabric:/Shop/Web"), own("fabric:/System/Naming")]});
    let cases = [("+b/+a", ""), ("+a/+a", "eligibility"), ("+c/+a", "eligibility")];
    crate::assert_broken(fields("NodeName == c || NodeName == b"), &cases);
    for faulty in ["NodeName ==", "FaultDomain ^P fd:/a", "FDPolicy ~ Ignore"] {
        assert_eq!(crate::build(fields(faulty)).unwrap_err().place.to_string(), "settings.constraint");
    }
    let doubts = crate::build(fields("NodeNam != a")).unwrap().doubts();
    assert!(doubts.iter().any(|doubt| doubt.place.to_string() == "settings.constraint"), "{doubts:?}");
}
