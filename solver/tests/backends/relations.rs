//! What holds between runs, and of every plan.

use quorate_models::{Layout, Objective, Problem, advance, check};

use crate::assert_tested;
use crate::tiny::Case;

#[test]
fn a_rerun_with_one_thread_and_a_seed_agrees() {
    for case in Case::many(60) {
        let problem = case.problem();
        for backend in case.backends(&problem) {
            assert_eq!(
                case.solve(&problem, backend).layout,
                case.solve(&problem, backend).layout,
                "{backend:?}: {case}"
            );
        }
    }
}

#[test]
fn the_result_of_an_optimal_plan_needs_no_moves() {
    let mut tested = 0;
    for case in Case::many(120).map(|case| Case { budget: None, ..case }) {
        let problem = case.problem();
        for backend in case.backends(&problem) {
            let Some(layout) = case.solve(&problem, backend).layout else { continue };
            let next = Problem::new(advance(&problem, &layout)).expect("a valid problem");
            let again = case.solve(&next, backend).layout.expect("today's layout is legal");
            let today = Layout::today(&next);
            let values = [&again, &today].map(|layout| check(&next, layout).values.ranked(&case.order(&next)));
            // A plan can open ways that were closed: a new replica may now lead, and a vacated node takes arrivals.
            if values[0] == values[1] {
                assert_eq!(sorted(again), sorted(today), "{backend:?}: {case}");
                tested += 1;
            }
        }
    }
    assert_tested(tested);
}

#[test]
fn no_move_can_be_left_out() {
    let mut moves = 0;
    for case in Case::many(200) {
        let (problem, mut violations) = (case.problem(), Vec::new());
        let order: Vec<Objective> = case.order(&problem);
        for backend in case.backends(&problem) {
            let Some(layout) = case.solve(&problem, backend).layout else { continue };
            let values = check(&problem, &layout).values.ranked(&order);
            for (id, partition) in problem.partitions.iter().enumerate() {
                for (index, &replica) in layout.placements[id].iter().enumerate() {
                    let Some(home) = partition.home_of(replica).filter(|&home| home != replica.node) else { continue };
                    moves += 1;
                    let mut without = layout.clone();
                    without.placements[id][index].node = home;
                    let report = check(&problem, &without).within(case.budget);
                    if report.violations.is_empty() && report.values.ranked(&order) <= values {
                        violations.push((backend, id, replica));
                    }
                }
            }
        }
        assert_eq!(violations, [], "{case}");
    }
    assert_tested(moves);
}

fn sorted(mut layout: Layout) -> Layout {
    layout.placements.iter_mut().for_each(|placement| placement.sort_unstable());
    layout
}
