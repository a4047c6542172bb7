//! Holds each point of a curve to exhaustive search.

use std::num::NonZeroUsize;

use quorate::operate::{WhatIf, tradeoff};
use quorate::{Objective, Options, Problem, Status};

use crate::exhaustive::{legal_layouts, optimum};
use crate::tiny::Case;

#[test]
fn each_point_is_the_optimum_within_its_budget() {
    let (mut falling, mut without_layout) = (0, 0);
    for case in Case::many(200) {
        let problem = Problem::new(case.description.clone()).unwrap();
        let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
        let objective = [Objective::Imbalance, Objective::Peak, Objective::Nodes][case.seed as usize % 3];
        let threads = NonZeroUsize::new(1 + usize::from(case.seed % 4 == 0));
        let options = Options { minimize: vec![objective], max_move_cost: case.budget, threads, ..Options::default() };
        if quorate::check_objectives(&problem, &options).is_err() {
            continue;
        }
        let most = problem.ceilings[Objective::Moves];
        let budgets = Vec::from_iter((0..=most.min(3)).filter(|_| case.seed % 2 == 0));
        let curve = tradeoff(&problem, &budgets, &options).unwrap_or_else(|error| panic!("{error}\n{case}"));
        let order = Objective::order(&problem, &[objective]);
        for point in &curve.points {
            let mut within = layouts.clone();
            within.retain(|(_, values)| values[Objective::Moves] <= point.budget);
            let best = optimum(&within, &order);
            assert_eq!(
                point.outcome.status,
                if best.is_some() { Status::Optimal } else { Status::Infeasible },
                "{case}"
            );
            assert_eq!(point.values.map(|values| values.ranked(&order)), best, "at {}: {case}", point.budget);
            let (limited, plan) = point.plan(&problem, &WhatIf::default(), &options).unwrap();
            assert!(best.is_none() || quorate::check_plan(&limited, &plan).unwrap().is_legal(), "{case}");
            without_layout += usize::from(best.is_none());
        }
        let [first, last] = [&curve.points[0], curve.points.last().unwrap()];
        if budgets.is_empty() && !layouts.is_empty() {
            let fewest = optimum(&layouts, &Objective::order(&problem, &[Objective::Moves])).unwrap();
            assert_eq!(Some(&first.budget), fewest.last(), "{case}");
            assert_eq!(last.values.map(|values| values.ranked(&order)), optimum(&layouts, &order), "{case}");
        }
        falling += usize::from(first.values.is_some() && first.measured() != last.measured());
    }
    assert!(falling > 0 && without_layout > 0);
}
