//! `schedule`, `resilience`, `report`, the what-if flags and `multicluster`, as a user runs them.

#[cfg(unix)]
mod cluster;
mod multicluster;
mod outage;
mod report;
mod resilience;
mod schedule;
#[cfg(unix)]
mod scripts;
mod what_if;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

/// A folder to work in.
struct Desk(tempfile::TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in\n{}\n{}", self.out, self.err);
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `problem.json`.
    fn with(nodes: Vec<Value>, services: Vec<Value>) -> Self {
        let desk = Self::new();
        desk.write("problem.json", json!({"version": 1, "nodes": nodes, "services": services}));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl ToString) {
        std::fs::write(self.path(name), content.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    fn quorate(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(env!("CARGO_BIN_EXE_quorate"), arguments))
    }
}

/// Node `nFU` is in fault domain F and upgrade domain U.
fn grid(size: usize) -> Vec<Value> {
    let node = |f, u| {
        json!({"name": format!("n{f}{u}"), "type": "Any", "faultDomain": format!("fd:/{f}"),
            "upgradeDomain": format!("U{u}"), "capacities": {"M": 10}})
    };
    (0..size).flat_map(|fault| (0..size).map(move |upgrade| node(fault, upgrade))).collect()
}

/// Node `nI` has a fault domain and an upgrade domain of its own.
fn row(count: usize) -> Vec<Value> {
    let node = |at| {
        json!({"name": format!("n{at}"), "faultDomain": format!("fd:/{at}"), "upgradeDomain": format!("U{at}"),
            "capacities": {"M": 10}})
    };
    (0..count).map(node).collect()
}

/// One partition, with its primary on the first node.
fn stateful(name: &str, load: u32, nodes: &[&str]) -> Value {
    let replicas: Vec<_> = nodes.iter().map(|node| json!({"node": node, "primary": *node == nodes[0]})).collect();
    json!({"name": name, "kind": "stateful", "target": nodes.len(), "load": {"M": load},
        "partitions": [{"id": "0", "replicas": replicas}]})
}
