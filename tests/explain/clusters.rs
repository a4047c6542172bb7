//! Small clusters to ask about.

use serde_json::{Value, json};

use crate::support::{Folder, Run};

/// Nodes `m0`, `m1`, … in the given fault and upgrade domains, each with `memory`.
pub(crate) fn nodes(cells: &[(u32, u32)], memory: u64) -> Value {
    let node = |(index, (fault, upgrade))| {
        json!({"name": format!("m{index}"), "faultDomain": format!("fd:/rack{fault}"),
               "upgradeDomain": format!("u{upgrade}"), "capacities": {"Memory": memory}})
    };
    cells.iter().copied().enumerate().map(node).collect()
}

/// Nodes that share no domain.
pub(crate) fn diagonal(count: u32, memory: u64) -> Value {
    nodes(&(0..count).map(|index| (index, index)).collect::<Vec<_>>(), memory)
}

/// A stateless service with one partition for each list of `homes`.
pub(crate) fn running(name: &str, memory: u64, homes: &[&[u32]]) -> Value {
    let partition = |(id, homes): (usize, &&[u32])| {
        let replicas: Value = homes.iter().map(|home| json!({"node": format!("m{home}")})).collect();
        json!({"id": id.to_string(), "replicas": replicas})
    };
    let partitions: Value = homes.iter().enumerate().map(partition).collect();
    json!({"name": name, "kind": "stateless", "target": homes[0].len(), "load": {"Memory": memory}, "partitions": partitions})
}

pub(crate) fn new(name: &str, target: u32, memory: u64, partitions: u32) -> Value {
    json!({"name": name, "kind": "stateless", "target": target, "load": {"Memory": memory}, "partitions": partitions})
}

/// A folder with the problem as `p.json`.
pub(crate) fn folder(nodes: Value, services: &[Value]) -> Folder {
    let folder = Folder::new();
    folder.write("p.json", json!({"version": 1, "nodes": nodes, "services": services}));
    folder
}

/// Solves `p.json` with a limit so long that a busy machine leaves no question undecided.
#[track_caller]
pub(crate) fn solve(folder: &Folder, flags: &str, code: i32) -> (Run, Value) {
    (folder.run(&format!("solve p.json -o plan.json --time-limit 3600 {flags}"), code), folder.json("plan.json"))
}

/// The `key` of each item of `list`.
pub(crate) fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
