//! A false bound, wherever it comes from, ends the run with an internal error.

use quorate_models::{Cost, Description, Layout, NodeId, Objective, Problem};

use crate::deadline::Deadline;
use crate::shared::Stage;
use crate::watch::{Stall, solve_while_gaining};
use crate::{Bound, Evidence, Options, SharedState, SolveError, Technique, linear};

/// Node `a` is too full. Moving the first replica mends that for 1, and moving the second for 40.
pub(crate) fn overloaded() -> Problem {
    let service = |name: &str, cost: u32| {
        serde_json::json!({"name": name, "kind": "stateless", "target": 1, "moveCost": cost, "load": {"Cpu": 6},
                           "partitions": [{"id": "0", "replicas": [{"node": "a"}]}]})
    };
    let nodes = ["a", "b"].map(|name| serde_json::json!({"name": name, "capacities": {"Cpu": 10}}));
    let written =
        serde_json::json!({"version": 1, "nodes": nodes, "services": [service("cheap", 1), service("dear", 40)]});
    Problem::new(serde_json::from_value::<Description>(written).unwrap()).unwrap()
}

pub(crate) fn moving(problem: &Problem, partition: usize) -> Layout {
    let mut layout = Layout::today(problem);
    layout.placements[partition][0].node = NodeId(1);
    layout
}

fn claim(shared: &SharedState, objective: Objective, value: u64, evidence: Evidence) {
    shared.post(Bound { objective, ceilings: shared.open_ceilings(), value, source: Technique::Given, evidence });
}

#[track_caller]
pub(crate) fn assert_fails(shared: SharedState, words: &str) {
    assert!(shared.is_over());
    let result = shared.finish();
    assert!(matches!(&result, Err(SolveError::Internal(fault)) if fault.contains(words)), "{result:?}");
}

#[test]
fn a_layout_below_a_bound_fails_whichever_comes_first() {
    let (problem, options) = (overloaded(), Options::default());
    for is_bound_first in [false, true] {
        let shared = SharedState::new(&problem, &options);
        let mut steps: [&dyn Fn(); 2] = [&|| _ = shared.offer(moving(&problem, 0), Technique::Given), &|| {
            claim(&shared, Objective::MoveCost, 11, Evidence::WholeNumbers)
        }];
        steps.rotate_left(is_bound_first.into());
        steps.iter().for_each(|step| step());
        assert_fails(shared, "has move-cost 1, against a proof that the least is 1.1");
    }
}

#[test]
fn a_bound_on_an_objective_that_is_not_minimised_is_held_to_layouts_too() {
    let (problem, options) = (overloaded(), Options::default());
    let shared = SharedState::new(&problem, &options);
    claim(&shared, Objective::Peak, 601, Evidence::WholeNumbers);
    shared.offer(moving(&problem, 1), Technique::Given);
    assert_fails(shared, "peak");
}

#[test]
fn a_failure_of_highs_fails_the_run() {
    // The model lacks the budget, so the checker refuses every optimum that HiGHS gives.
    let (problem, options) = (overloaded(), Options { max_move_cost: Some(Cost(0)), ..Options::default() });
    let shared = SharedState::new(&problem, &options);
    let ceilings = quorate_models::Values::UNLIMITED;
    assert!(!linear::solve_stage(
        &shared,
        &Stage { objective: Objective::MoveCost, ceilings, value: None, bound: 0 },
        None
    ));
    assert_fails(shared, "HiGHS failed on `move-cost`");
}

#[test]
fn a_fault_in_a_side_question_reaches_the_whole_run() {
    let (problem, options) = (overloaded(), Options::default());
    let whole = Deadline::of(&options);
    let lie = |shared: &SharedState| {
        shared.offer(moving(&problem, 0), Technique::Given);
        claim(shared, Objective::Unplaced, SharedState::IMPOSSIBLE, Evidence::WholeNumbers);
    };
    let side = solve_while_gaining(&problem, &options, &whole.share(0.5), Stall::for_price(&options), lie);
    assert!(whole.is_past());
    assert_eq!(whole.check(), Err(side.unwrap_err()));
}

#[test]
fn an_optimum_rests_on_highs_only_if_no_bound_in_whole_numbers_is_as_high() {
    let (problem, options) = (overloaded(), Options::default());
    for (whole, is_first) in [(9, false), (9, true), (10, false), (10, true)] {
        let shared = SharedState::new(&problem, &options);
        shared.offer(moving(&problem, 0), Technique::Given);
        let mut claims = [(whole, Evidence::WholeNumbers), (10, Evidence::Highs)];
        claims.rotate_left((!is_first).into());
        claims.into_iter().for_each(|(value, evidence)| claim(&shared, Objective::MoveCost, value, evidence));
        assert_eq!(shared.finish().unwrap().bounds[0].rests_on_highs(), whole < 10);
    }
}
