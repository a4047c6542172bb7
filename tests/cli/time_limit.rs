//! A run uses its time limit and ends at a signal, whatever the problem's shape.

use serde_json::{Value, json};

use crate::support::Folder;

fn cluster(nodes: usize, service: Value) -> Value {
    let nodes = Value::from_iter((0..nodes).map(|index| json!({"name": format!("n{index}")})));
    json!({"version": 1, "nodes": nodes, "services": [service]})
}

#[test]
fn no_time_is_kept_for_writing_replicas_that_no_node_can_take() {
    let folder = Folder::new();
    folder.write(
        "vast.json",
        cluster(5, json!({"name": "s", "kind": "stateless", "target": 100_000, "partitions": 160})),
    );
    let plan = folder.run("solve vast.json --time-limit 15 --json", 1).json();
    assert_eq!((&plan["status"], &plan["objectives"][0]["value"]), (&json!("optimal"), &json!(160 * 99_995)));
}

#[test]
fn a_service_on_every_node_of_a_large_cluster_is_placed_and_explained() {
    let folder = Folder::new();
    folder.write("wide.json", cluster(30_000, json!({"name": "s", "kind": "stateless", "target": -1})));
    let plan = folder.run("solve wide.json --json", 0).json();
    assert_eq!((&plan["status"], plan["layout"][0]["replicas"].as_array().unwrap().len()), (&json!("optimal"), 30_000));

    // Each of the other nodes would have to be tried against 15,000 replicas.
    let running = Value::from_iter((0..15_000).map(|index| json!({"node": format!("n{index}")})));
    let service =
        json!({"name": "s", "kind": "stateless", "target": 15_000, "partitions": [{"id": "0", "replicas": running}]});
    folder.write("half.json", cluster(30_000, service));
    let why = folder.run("why half.json --service s --time-limit 0 --json", 3).json();
    assert_eq!([0, 29_999].map(|node| &why["nodes"][node]["standing"]), ["holds", "unknown"]);
    assert_eq!(folder.run("why half.json --service s --node n29999 --json", 0).json()["nodes"][0]["standing"], "open");
}

#[test]
fn a_run_that_leaves_a_gap_says_why_it_stopped() {
    let folder = Folder::new();
    folder.run("generate balance -o p.json", 0);
    let solve = |flags: &str, code| folder.run(&format!("solve p.json --minimize peak {flags}"), code);
    solve("--gap 100%", 0).says(&["Status: feasible", "within 100% of the best; a smaller --gap"]);
    solve("--time-limit 0", 3).says(&["Status: unknown", "a longer --time-limit"]);
    folder.refuse("solve p.json --gap 101%", "a gap is at most 100%");
    folder.refuse("solve p.json --gap -1%", "a percentage from 0% up");
}

#[test]
fn only_a_time_limit_that_nobody_chose_follows_the_size() {
    let fitted = |nodes: usize, mut options: quorate::Options| {
        let text = cluster(nodes, json!({"name": "s", "kind": "stateless", "target": 1})).to_string();
        options.fit_to(&quorate::load_text(&text).unwrap().problem);
        options.time_limit.as_secs()
    };
    assert_eq!([1, 60, 180, 300, 5000].map(|nodes| fitted(nodes, quorate::Options::untimed())), [9, 9, 34, 60, 60]);
    assert_eq!(fitted(1, quorate::Options::default()), 60);
}

#[cfg(unix)]
mod signals {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, ChildStdin, Stdio};

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    use super::*;

    /// Starts a command that reads standard input, and gives it `input` and more than a pipe holds. So it is under way.
    fn start(folder: &Folder, arguments: &str, input: &str) -> (Child, ChildStdin) {
        let mut child = folder.command(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all((input.to_owned() + &" ".repeat(1 << 20)).as_bytes()).unwrap();
        (child, pipe)
    }

    fn signal(child: &Child, signal: Signal) {
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    }

    #[test]
    fn a_signal_ends_the_wait_for_input_and_loses_nothing() {
        let folder = Folder::new();
        folder.write("out.json", "old");
        for (command, has_limit) in [("solve", true), ("export", true), ("import", false), ("report", false)] {
            let (mut child, _open) = start(&folder, &format!("{command} - -o out.json"), "");
            signal(&child, Signal::SIGTERM);
            let status = child.wait().unwrap();
            assert!(
                if has_limit { status.code() == Some(130) } else { status.signal().is_some() },
                "{command}: {status}"
            );
            assert_eq!(folder.read("out.json"), "old");
        }
    }

    #[test]
    fn every_back_end_writes_its_files_after_a_signal() {
        let folder = Folder::new();
        folder.run("generate uncapped --nodes 20 --partitions 150 -o hard.json", 0);
        for backend in ["auto", "ilp", "sat"] {
            let outputs = format!("-o {backend}.json --certificate {backend}.proof --report {backend}.html");
            let arguments = format!("solve - --minimize imbalance --backend {backend} --time-limit 3600 {outputs}");
            let (mut child, pipe) = start(&folder, &arguments, &folder.read("hard.json"));
            drop(pipe);
            std::thread::sleep(std::time::Duration::from_millis(300));
            signal(&child, Signal::SIGTERM);
            assert!(matches!(child.wait().unwrap().code(), Some(0 | 1 | 3)), "{backend}");
            assert!(["json", "proof", "html"].iter().all(|end| folder.read(&format!("{backend}.{end}")).len() > 100));
        }
    }
}
