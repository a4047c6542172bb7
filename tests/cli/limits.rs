//! Input past each limit is refused, and ordinary work is done, within 1 GiB of address space.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, Run};

const MEMORY: &str = "-v 1048576";

impl Folder {
    /// Runs `quorate` under the shell's `ulimit` with these options. A write past a size limit fails.
    pub(crate) fn run_limited(&self, limit: &str, arguments: &str) -> Run {
        let script = format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" {arguments}");
        let mut shell = Command::new("sh");
        shell.current_dir(self.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_quorate")]);
        Run::from(shell.output().unwrap())
    }
}

#[track_caller]
fn assert_refused(text: impl ToString, cause: &str) {
    let folder = Folder::new();
    folder.write("input", text);
    let run = folder.run_limited(MEMORY, "check input");
    assert!(run.code == Some(2) && run.stderr.contains("input") && run.stderr.contains(cause), "{}", run.stderr);
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

/// `service` gives the further fields of each service.
fn problem(nodes: usize, services: usize, service: impl Fn(usize) -> String) -> String {
    let nodes = list(nodes, |index| format!(r#"{{"name": "n{index}"}}"#));
    let services = list(services, |index| {
        format!(r#"{{"name": "s{index}", "kind": "stateless", "target": 5, {}}}"#, service(index))
    });
    format!(r#"{{"version": 1, "services": [{services}], "nodes": [{nodes}]}}"#)
}

fn load(metrics: usize) -> String {
    format!(r#""load": {{{}}}"#, list(metrics, |index| format!(r#""M{index}": 1"#)))
}

#[test]
fn every_command_refuses_a_count_before_expanding_it() {
    let folder = Folder::new();
    folder.run("solve shop.json -o plan.json --certificate proof.json", 0);
    folder.write("vast.json", problem(3, 1, |_| r#""partitions": 4000000000"#.into()));
    folder.write("new.json", r#"{"name": "s", "kind": "stateless", "target": 1, "partitions": 4000000000}"#);
    let alone = ["solve", "check", "import", "export", "resilience", "report", "bench", "multicluster status"];
    let others = [
        "why vast.json --service s0",
        "admit vast.json s0",
        "admit shop.json new.json",
        "schedule vast.json plan.json",
        "advance vast.json plan.json",
        "verify vast.json plan.json proof.json",
        "batch vast.json -o out",
    ];
    for arguments in alone.map(|command| format!("{command} vast.json")).into_iter().chain(others.map(String::from)) {
        let run = folder.run_limited(MEMORY, &arguments);
        let said = run.stdout + &run.stderr;
        assert!(run.code == Some(2) && said.contains("limit of 4000000 partitions"), "{arguments}: {said}");
    }
}

#[test]
fn products_of_counts_are_refused() {
    assert_refused(problem(3, 1, |_| r#""partitions": 4000000"#.into()), "16000000 replicas");
    assert_refused(problem(100_001, 0, |_| String::new()), "more than 100000 nodes");
    assert_refused(problem(3, 1, |_| load(1001)), "more than 1000 metrics");
    assert_refused(problem(68_000, 1, |_| load(1000)), "67108864 numbers");
    let partitions = list(68_000, |index| format!(r#"{{"id": {index}, "load": {{"M0": {index}}}}}"#));
    assert_refused(problem(3, 1, |_| format!(r#"{}, "partitions": [{partitions}]"#, load(1000))), "67108864 numbers");
    assert_refused(format!("1000 {} 1 {} 100000", "9 ".repeat(1000), "1 ".repeat(1000)), "67108864 numbers");
}

#[test]
fn dense_markup_is_refused() {
    assert_refused(format!("<ClusterManifest>{}</ClusterManifest>", "<a/>".repeat(1_000_001)), "2000000 values");
    assert_refused(format!("[{}]", "0,".repeat(2_000_000)), "2000000 values");
    let spaced = |item: fn(usize) -> String| list(101, item).replace(',', " ");
    assert_refused(format!("<a {}/>", spaced(|index| format!("a{index} = ''"))), "at most 100 attributes");
    assert_refused(spaced(|index| format!("<a xmlns:a{index}='a'>")), "at most 100 namespace prefixes");
}

#[test]
fn what_parameters_and_loops_would_repeat_is_refused() {
    let template = |node_type: Value, more: Value| {
        let cluster = json!({"type": "Microsoft.ServiceFabric/clusters", "properties": {"nodeTypes": [node_type]}});
        json!({"resources": [cluster, more]})
    };
    let long_name = json!({"name": "[padLeft('a', 1000000, 'a')]", "vmInstanceCount": 100_000});
    assert_refused(template(long_name, json!({"type": "a.b"})), "at most 256 bytes");
    let constraint = format!("A == {}", "x".repeat(200_000));
    let services = json!({"type": "Microsoft.ServiceFabric/clusters/applications/services", "name": "c/a/s",
        "copy": {"name": "s", "count": 800}, "properties": {"placementConstraints": constraint}});
    assert_refused(template(json!({"name": "a", "vmInstanceCount": 3}), services), "too many steps");

    let service = "<Service Name='s'><StatelessService PlacementConstraints='[C]'/></Service>".repeat(10_000);
    let parameters = format!("<Parameters><Parameter Name='C' DefaultValue='{constraint}'/></Parameters>");
    let content = format!("{parameters}<DefaultServices>{service}</DefaultServices>");
    let folder = Folder::new();
    folder.write("app.xml", format!("<ApplicationManifest ApplicationTypeName='A'>{content}</ApplicationManifest>"));
    let run = folder.run_limited(MEMORY, "import shop.json app.xml");
    assert!(run.stderr.contains("past their limit of 134217728 bytes"), "{}", run.stderr);
}

#[test]
fn what_nodes_share_is_not_copied_for_each() {
    let properties = list(5_000, |index| format!(r#""P{index}": 1"#));
    let idle_types = list(40_000, |index| format!(r#"{{"name": "t{index}"}}"#));
    let types = format!(r#"{{"nodeTypes": [{{"name": "t", "properties": {{{properties}}}}}, {idle_types}], "version""#);
    let folder = Folder::new();
    for (nodes, metrics) in [(30_000, 1), (5, 1000)] {
        let text = problem(nodes, 1, |_| format!(r#""constraint": "P7 == 1", {}"#, load(metrics)));
        folder.write(
            "shared.json",
            text.replace(r#"{"name": "n"#, r#"{"type": "t", "name": "n"#).replace(r#"{"version""#, &types),
        );
        folder.run_limited(MEMORY, "check shared.json").says(&["legal, with 5 replicas unplaced"]);
    }
}

#[test]
fn each_back_end_solves_or_refuses() {
    let folder = Folder::new();
    folder.write("large.json", problem(1_000, 1, |_| r#""partitions": 30000"#.into()));
    for backend in ["auto", "ilp", "sat"] {
        folder.run_limited(MEMORY, &format!("solve grid-8.json --threads 2 --backend {backend}")).says(&["optimal"]);
    }
    folder.run("generate --nodes 100 --partitions 3000 -o usual.json", 0);
    folder.run_limited(MEMORY, "solve usual.json --threads 32 --time-limit 2").says(&["Status:"]);
    for command in ["solve --backend ilp", "solve --backend sat", "export", "export --format cnf"] {
        let run = folder.run_limited(MEMORY, &format!("{command} large.json"));
        assert!(run.code == Some(2) && run.stderr.contains("too large"), "{command}: {}", run.stderr);
    }
}
