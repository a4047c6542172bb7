use quorate_models::{Objective, Rule, check};

use crate::Source;
use crate::load::{Loaded, load_with_processes};

/// Three machines in two neighbourhoods and two locations. Service 0 has two processes, and service 2 depends on it.
const MODEL: &str = "2\n1 10\n0 3\n3\n0 0 20 30 8 20 0 1 2\n0 1 20 30 10 5 1 0 2\n1 1 12 30 10 20 3 3 0\n\
    3\n2 0\n0 0\n1 1 0\n3\n0 9 6 5\n2 4 8 7\n0 9 10 2\n1\n0 1 3 2\n1 10 100\n";
const ASSIGNMENT: &str = "0 0 1";

fn load(texts: &[&str]) -> Result<(Loaded, Option<super::Processes>), String> {
    let sources = ["a", "b", "c"].iter().zip(texts).map(|(name, text)| Source::new(name, *text));
    load_with_processes(sources.collect()).map_err(|error| error.to_string())
}

fn judge(solution: &str) -> (u64, Vec<Rule>) {
    let (Loaded { problem, warnings }, processes) = load(&[ASSIGNMENT, MODEL]).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    let processes = processes.unwrap();
    let layout = processes.read_solution(&problem, &Source::new("solution", solution)).unwrap();
    assert_eq!(processes.to_solution(&layout).unwrap(), format!("{solution}\n"));
    let report = check(&problem, &layout);
    (report.values[Objective::Cost] / 10, report.violations.iter().map(|violation| violation.rule).collect())
}

#[test]
fn a_solution_has_the_cost_that_the_challenge_defines() {
    // Load costs 10·5 + 3·5, and balance costs 2·(5 + 13 + 6).
    assert_eq!(judge("0 0 1"), (113, vec![]));
    // Load costs 10·1 + 3·3, balance costs 2·(9 + 26 + 0), and the move 2 + 10 + 100·2, as does the next 7 + 100·1.
    assert_eq!(judge("0 1 2"), (19 + 70 + 212 + 107, vec![]));
}

#[test]
fn each_of_the_five_rules_binds() {
    assert_eq!(judge("0 2 2").1, [Rule::Capacity, Rule::Transient]);
    assert_eq!(judge("1 0 1").1, [Rule::Avoid, Rule::Span]);
    assert_eq!(judge("2 0 1").1, [Rule::Span]);
    assert_eq!(judge("0 2 1").1, [Rule::Near]);
    // The two processes may trade places but for the room that the one leaving machine 0 still takes.
    assert_eq!(judge("1 0 0").1, [Rule::Transient]);
}

#[test]
fn errors_give_the_place_and_the_cause() {
    let (costly_stay, needy) = (MODEL.replace("20 0 1 2", "20 4 1 2"), MODEL.replace("1 1 0\n3", "1 1 1\n3"));
    for (texts, expected) in [
        (&[MODEL][..], "a: this is a model of machine reassignment"),
        (&[MODEL, "0 0"], "b:1:4: the file ends where a process's machine should be"),
        (&[MODEL, "0 0 1 1"], "b:1:7: the file goes on after the last process"),
        (&[MODEL, "0 3 1"], "b:1:3: a process's machine must be a whole number from 0 to 2"),
        (&[&costly_stay, ASSIGNMENT], "a:5:16: the cost of staying on a machine must be"),
        (&[&needy, ASSIGNMENT], "a: service 2 depends on service 1, which has no process"),
        (&[MODEL, ASSIGNMENT, ASSIGNMENT], "c: this is a second problem"),
    ] {
        let error = load(texts).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
