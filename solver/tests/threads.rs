//! No thread or process of a call outlives it. This test has a process to itself, so that it can count them.
#![cfg(target_os = "linux")]

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use quorate_models::{Description, Objective, Problem};
use quorate_solver::{Backend, Options, Status, solve};
use serde_json::{Value, json};

/// No back end proves its lowest peak within a test's time, and HiGHS goes for long without a call back.
fn hard_problem() -> Problem {
    let rng = &mut fastrand::Rng::with_seed(1);
    let nodes = (0..40).map(|index| json!({"name": format!("n{index}"), "capacities": {"A": 900, "B": 900}}));
    let services = (0..300).map(|index| {
        let load = json!({"A": rng.u32(10..90), "B": rng.u32(10..90)});
        json!({"name": format!("s{index}"), "kind": "stateless", "target": 2, "load": load})
    });
    let written = json!({"version": 1, "nodes": Value::from_iter(nodes), "services": Value::from_iter(services)});
    Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap()
}

/// The threads of this process, and its children.
fn count_tasks() -> usize {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let children = |thread: std::fs::DirEntry| std::fs::read_to_string(thread.path().join("children"));
    threads.map(|thread| 1 + children(thread).unwrap_or_default().split_whitespace().count()).sum()
}

#[test]
fn nothing_outlives_a_call() {
    let (problem, before, moment) = (hard_problem(), count_tasks(), Duration::from_millis(700));
    for backend in [Backend::Auto, Backend::Ilp, Backend::Sat] {
        for time_limit in [moment, Duration::from_secs(3600)] {
            let options = Options { backend, time_limit, minimize: vec![Objective::Peak], ..Options::default() };
            let outcome = std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(moment);
                    options.stop.store(time_limit > moment, Relaxed);
                });
                solve(&problem, &options).unwrap()
            });
            assert!(backend == Backend::Auto || outcome.status != Status::Optimal, "{backend:?} was not interrupted");
            // The system lists a thread for an instant after its end.
            let is_settled = (0..20).any(|_| {
                std::thread::sleep(Duration::from_millis(5));
                count_tasks() == before
            });
            assert!(is_settled, "{backend:?}, {time_limit:?}");
        }
    }
}
