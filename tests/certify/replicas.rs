//! Prices on replicas, for `cost`.

use std::time::Duration;

use fastrand::Rng;
use quorate::proof::{Argument, Facts};
use quorate::solver::Evidence;
use quorate::{Judgement, Objective, Options, Problem, Technique};

use crate::exhaustive::legal_layouts;
use crate::tiny::Case;
use crate::{mutate, one_thread};

/// With HiGHS off, these prices are the only bound on `cost` that takes any work.
fn by_prices_alone(time_limit: Duration) -> Options {
    let without = vec![Technique::Highs, Technique::Neighbourhoods];
    Options { minimize: vec![Objective::Cost], without, time_limit, ..one_thread() }
}

#[test]
fn neither_the_solver_s_prices_nor_a_forger_s_pass_the_optimum() {
    let mut met = 0;
    for case in Case::many(300).filter(|case| case.description.cost.is_some()) {
        let (problem, mut rng) = (Problem::new(case.description.clone()).unwrap(), Rng::with_seed(case.seed));
        let Some(layouts) = legal_layouts(&problem, None) else { continue };
        let outcome = quorate::solver::solve(&problem, &by_prices_alone(Duration::from_millis(60)));
        let outcome = outcome.unwrap_or_else(|error| panic!("{error}\n{case}"));
        for bound in outcome.bounds.iter().filter(|bound| bound.source == Technique::ReplicaPrices) {
            let within = layouts.iter().filter(|(_, values)| values.is_within(&bound.ceilings));
            let Some(least) = within.map(|(_, values)| values[Objective::Cost]).min() else { continue };
            assert!(bound.value <= least, "{bound:?}\n{case}");
            met += usize::from(least == bound.value);

            let Evidence::Argument(argument) = &bound.evidence else { panic!("{bound:?}") };
            let Argument::Replicas(prices) = &**argument else { panic!("{bound:?}") };
            let lenient = problem.lenient();
            let facts = Facts::new(&lenient);
            for forged in (0..40).filter_map(|_| mutate(prices, &mut rng)) {
                let shown = forged.bound(&facts.within(bound.ceilings), &|| false);
                assert!(shown.is_none_or(|shown| shown <= least), "{forged:?}\n{case}");
            }
        }
    }
    assert!(met > 0 || std::env::var_os("QUORATE_CASES").is_some());
}

/// Seven replicas of 6 on five nodes with soft limits of 9 fit in total, but two nodes must take two each.
#[test]
fn prices_see_what_does_not_fit_together() {
    let node = |index| serde_json::json!({"name": format!("n{index}"), "softLimits": {"M": 9}});
    let written = serde_json::json!({"version": 1, "nodes": Vec::from_iter((0..5).map(node)), "cost": {"excess": {"M": 100}},
        "services": [{"name": "s", "kind": "stateless", "target": 1, "load": {"M": 6}, "partitions": 7}]});
    let problem = quorate::load_text(&written.to_string()).unwrap().problem;
    let (plan, certificate) = quorate::solve_certified(&problem, &by_prices_alone(Duration::from_secs(2))).unwrap();
    let cost = plan.objectives.last().unwrap();
    assert!(cost.value == 6_000 && cost.bound > 5_900, "{cost:?}");
    assert!(matches!(certificate.evidence().proofs.last().unwrap().argument, Argument::Replicas(_)));
    assert_eq!(quorate::verify(&problem, &plan, &certificate, Duration::MAX).judgement, Judgement::Confirmed);
}
