//! The heuristics, `bench` and `batch`.

mod batch;
mod bench;
mod heuristics;
#[cfg(unix)]
mod programs;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};

/// A folder to run the command line in.
struct Sandbox(tempfile::TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl ToString) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command.env("XDG_CACHE_HOME", self.path("user-cache"));
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
        output
    }

    #[track_caller]
    fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_slice(&self.run(&format!("{arguments} --json"), status).stdout).unwrap()
    }

    #[track_caller]
    fn error(&self, arguments: &str) -> String {
        String::from_utf8(self.run(arguments, 2).stderr).unwrap()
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
