//! The heuristics, `bench` and `batch`.

mod batch;
mod bench;
mod heuristics;
#[cfg(unix)]
mod programs;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};

use support::Folder;

impl Folder {
    /// What `quorate` prints with `--json`.
    #[track_caller]
    fn ask(&self, arguments: &str, status: i32) -> Value {
        self.run(&format!("{arguments} --json"), status).json()
    }
}

/// Node `a` is over its capacity. Moving `cheap` mends that at `cost`, and moving `dear` at 40.
fn overloaded(cost: u32) -> Value {
    let service = |name, cost| {
        json!({"name": name, "kind": "stateless", "target": 1, "moveCost": cost, "load": {"Cpu": 6},
               "partitions": [{"id": "0", "replicas": [{"node": "a"}]}]})
    };
    let nodes = ["a", "b", "c"].map(|name| json!({"name": name, "capacities": {"Cpu": 10}}));
    json!({"version": 1, "nodes": nodes, "services": [service("cheap", cost), service("dear", 40)]})
}

/// The value of `key` in each object of `list`.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
