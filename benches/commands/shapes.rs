//! Problems that are extreme in one respect: a cluster that is three quarters full, where one node in fifty drains.

use anyhow::Result;
use fastrand::Rng;
use quorate::Description;
use serde_json::{Map, Value, json};

/// The children of each fault domain.
const FAN_OUT: usize = 3;
const LARGEST_LOAD: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    nodes: usize,
    services: usize,
    /// In each service.
    partitions: usize,
    target: usize,
    metrics: usize,
    fault_levels: u32,
    upgrade_domains: usize,
    has_distinct_constraints: bool,
    /// The target of one more service, which is stateless and does not run yet.
    new_target: Option<i64>,
}

const PLAIN: Shape = Shape {
    nodes: 0,
    services: 0,
    partitions: 10,
    target: 3,
    metrics: 3,
    fault_levels: 1,
    upgrade_domains: 5,
    has_distinct_constraints: false,
    new_target: None,
};

/// The shapes with about `1 / divisor` of their replicas.
pub(crate) fn all(divisor: usize) -> [(&'static str, Shape); 9] {
    let of = |count: usize| count / divisor;
    let plain = |nodes, services| Shape { nodes, services, ..PLAIN };
    [
        ("one-service", Shape { partitions: of(100_000), ..plain(of(1_000), 1) }),
        ("constraints", Shape { partitions: 1, has_distinct_constraints: true, ..plain(of(1_000), of(100_000)) }),
        ("wide-partition", Shape { partitions: 1, target: of(2_000), ..plain(of(2_500), 1) }),
        ("twenty-metrics", Shape { metrics: 20, ..plain(of(500), of(1_000)) }),
        ("deep-faults", Shape { fault_levels: 6, ..plain(of(1_000), of(3_000)) }),
        ("own-upgrades", Shape { upgrade_domains: usize::MAX, ..plain(of(1_000), of(3_000)) }),
        ("nearly-empty", plain(of(5_000), of(50))),
        ("every-node", Shape { new_target: Some(-1), ..plain(of(30_000), of(50)) }),
        ("vast-target", Shape { new_target: Some(100_000), ..plain(of(20_000), of(50)) }),
    ]
}

impl Shape {
    pub(crate) fn describe(&self) -> Result<Description> {
        let rng = &mut Rng::with_seed(1);
        let mean_load = self.services * self.partitions * self.target * LARGEST_LOAD / 2 / self.nodes;
        let capacity = (mean_load * 4 / 3).max(10 * LARGEST_LOAD);
        let new = |target| json!({"name": "fabric:/App/Wide", "kind": "stateless", "target": target});
        let services = (0..self.services).map(|service| self.service(service, rng)).chain(self.new_target.map(new));
        let problem = json!({
            "version": 1,
            "nodeTypes": [{"name": "Any", "capacities": self.amounts(|| capacity)}],
            "nodes": Value::from_iter((0..self.nodes).map(|node| self.node(node))),
            "services": Value::from_iter(services),
        });
        Ok(serde_json::from_value(problem)?)
    }

    fn amounts(&self, mut amount: impl FnMut() -> usize) -> Map<String, Value> {
        (0..self.metrics).map(|metric| (format!("M{metric}"), amount().into())).collect()
    }

    /// Neighbours differ in their top fault domain, so a run of nodes is evenly spread.
    fn node(&self, node: usize) -> Value {
        let levels = (0..self.fault_levels).map(|level| (node / FAN_OUT.pow(level) % FAN_OUT).to_string());
        json!({
            "name": format!("n{node}"),
            "type": "Any",
            "faultDomain": format!("fd:/{}", levels.collect::<Vec<_>>().join("/")),
            "upgradeDomain": format!("UD{}", node % self.upgrade_domains),
            "properties": {"Slot": node.to_string()},
            "state": if node % 50 == 49 { "draining" } else { "up" },
        })
    }

    fn service(&self, service: usize, rng: &mut Rng) -> Value {
        let constraint = match self.has_distinct_constraints {
            true => format!("Slot != {} && Slot != {}", service % self.nodes, service / self.nodes),
            false => String::new(),
        };
        json!({
            "name": format!("fabric:/App/Svc{service}"),
            "kind": "stateful",
            "target": self.target,
            "constraint": constraint,
            "partitions": Value::from_iter((0..self.partitions).map(|partition| self.partition(partition, rng))),
        })
    }

    fn partition(&self, partition: usize, rng: &mut Rng) -> Value {
        let first = rng.usize(..=self.nodes - self.target);
        let replica = |index: usize| json!({"node": format!("n{}", first + index), "primary": index == 0});
        json!({
            "id": partition.to_string(),
            "load": self.amounts(|| rng.usize(1..=LARGEST_LOAD)),
            "replicas": Value::from_iter((0..self.target).map(replica)),
        })
    }
}
