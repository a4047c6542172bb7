//! Status, values and bounds are those of exhaustive search.

use std::collections::BTreeSet;
use std::time::Duration;

use quorate_models::{Objective, Problem, Values, check};
use quorate_solver::{Backend, Ending, Options, Status, Technique};

use crate::assert_tested;
use crate::exhaustive::{legal_layouts, optimum};
use crate::tiny::Case;

#[test]
fn every_back_end_agrees_with_exhaustive_search() {
    let (mut drawn, mut feasible, mut infeasible, mut positive) = (0, 0, 0, BTreeSet::new());
    for case in Case::many(500) {
        drawn += 1;
        let problem = case.problem();
        let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
        let order = case.order(&problem);
        let best = optimum(&layouts, &order);
        case.backends(&problem).for_each(|backend| assert_finds(&case, &problem, backend, best.as_deref()));
        *if best.is_some() { &mut feasible } else { &mut infeasible } += 1;
        positive.extend(order.into_iter().zip(best.into_iter().flatten()).filter(|pair| pair.1 > 0).map(|pair| pair.0));
    }
    // Guards against a generator that drifts into cases which prove nothing.
    if drawn >= 500 {
        assert!(feasible > drawn / 3 && infeasible > drawn / 10, "{feasible} feasible, {infeasible} infeasible");
        assert_eq!(Vec::from_iter(positive), Objective::ALL);
    }
}

pub(crate) fn assert_finds(case: &Case, problem: &Problem, backend: Backend, best: Option<&[u64]>) {
    let (order, outcome) = (case.order(problem), case.solve(problem, backend));
    let Some(best) = best else {
        return assert_eq!((outcome.status, outcome.layout), (Status::Infeasible, None), "{backend:?}: {case}");
    };
    assert_eq!(outcome.status, Status::Optimal, "{backend:?}: {case}");
    let report = check(problem, &outcome.layout.expect("an optimal layout")).within(case.budget);
    assert_eq!(report.violations, [], "{backend:?}: {case}");
    assert_eq!(report.values.ranked(&order), best, "{backend:?}: {case}");
    let claimed: Vec<_> = outcome.objectives.iter().map(|each| (each.objective, each.value, each.bound)).collect();
    let expected: Vec<_> = order.into_iter().zip(best).map(|(objective, &value)| (objective, value, value)).collect();
    assert_eq!(claimed, expected, "{backend:?}: {case}");
}

#[test]
fn a_run_that_stops_at_a_gap_is_that_close_to_the_optimum() {
    let mut stopped = 0;
    for case in Case::many(200) {
        let (problem, gap) = (case.problem(), [0.0, 0.3, 0.6, 1.0][case.seed as usize % 4]);
        let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
        for backend in case.backends(&problem) {
            // Tidying comes after the stop, and may trade a later objective for an earlier one.
            let options = Options { gap: Some(gap), without: vec![Technique::Tidying], ..case.options(backend) };
            let outcome = quorate_solver::solve(&problem, &options).unwrap_or_else(|error| panic!("{error}\n{case}"));
            assert_eq!(outcome.status == Status::Infeasible, layouts.is_empty(), "{backend:?}: {case}");
            assert_eq!(outcome.status == Status::Feasible, outcome.ending == Some(Ending::Gap), "{backend:?}: {case}");
            let mut rivals = Vec::from_iter(layouts.iter().map(|(_, values)| values));
            for measured in &outcome.objectives {
                assert!(measured.gap(&Values::today(&problem)) <= gap, "{backend:?}: {case}");
                assert!(
                    rivals.iter().all(|values| values[measured.objective] >= measured.bound),
                    "{backend:?}: {case}"
                );
                rivals.retain(|values| values[measured.objective] <= measured.value);
            }
            stopped += usize::from(outcome.ending.is_some());
        }
    }
    assert_tested(stopped);
}

/// The techniques cover for each other, so a false bound from one shows best when others are switched off.
#[test]
fn no_choice_of_techniques_makes_a_false_claim() {
    let (mut proved, mut sources) = (0, BTreeSet::new());
    for case in Case::many(300) {
        let (problem, mut rng) = (case.problem(), fastrand::Rng::with_seed(case.seed));
        let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
        let without =
            Vec::from_iter(Technique::ALL.iter().copied().filter(|each| each.is_optional() && rng.u8(..3) == 0));
        let options = Options { without, time_limit: Duration::from_millis(100), ..case.options(Backend::Auto) };
        let outcome = quorate_solver::solve(&problem, &options).unwrap_or_else(|error| panic!("{error}\n{case}"));
        assert!(options.without.iter().all(|technique| !outcome.statistics.contains_key(technique)), "{case}");
        for bound in &outcome.bounds {
            let mut within = layouts.iter().filter(|(_, values)| values.is_within(&bound.ceilings));
            assert!(within.all(|(_, values)| values[bound.objective] >= bound.value), "{bound:?}\n{case}");
            sources.insert(bound.source);
        }
        proved += usize::from(outcome.status == Status::Optimal);
    }
    assert_tested(
        proved * usize::from(sources.contains(&Technique::Counting) && sources.contains(&Technique::BranchAndPrice)),
    );
}
