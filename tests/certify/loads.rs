//! Prices on each node's loads.

use std::time::Duration;

use fastrand::Rng;
use quorate::models::Values;
use quorate::proof::{Argument, Facts, LoadLagrangian};
use quorate::{Family, Judgement, Objective, Options, Problem, Technique};

use crate::exhaustive::legal_layouts;
use crate::one_thread;
use crate::tiny::Case;

#[test]
fn no_prices_rule_out_a_legal_layout() {
    let mut near_misses = 0;
    for case in Case::many(200) {
        let (problem, mut rng) = (Problem::new(case.description.clone()).unwrap(), Rng::with_seed(case.seed));
        let problem = problem.lenient();
        let (layouts, facts) = (legal_layouts(&problem, None).unwrap_or_default(), Facts::new(&problem));
        let mut lagrangian = LoadLagrangian::new(&problem);
        for _ in 0..if layouts.is_empty() { 0 } else { 12 } {
            let (mut weights, range) = (Values::default(), 1 << rng.u32(1..24));
            Objective::ALL.into_iter().for_each(|objective| weights[objective] = rng.u64(..3) * rng.u64(..100));
            lagrangian.set_weights(&weights);
            for cell in 0..lagrangian.rows().cells() {
                lagrangian.set_prices(cell, [(); 4].map(|()| if rng.u8(..4) == 0 { rng.u64(..range) } else { 0 }));
            }
            let unplaced = rng.choice(&layouts).unwrap().1[Objective::Unplaced];
            let scope = facts.within(Values::default().with(Objective::Unplaced, unplaced));
            let payments =
                problem.partition_ids().map(|id| lagrangian.payment(id, scope.counts(id).0..=scope.counts(id).1));
            let payment: i128 =
                payments.map(|payment| payment.unwrap_or_else(|| panic!("no placement\n{case}")).0).sum();
            for (_, values) in layouts.iter().filter(|(_, values)| values[Objective::Unplaced] <= unplaced) {
                assert!(!lagrangian.is_beyond(payment, values), "{values:?}\n{:?}\n{case}", lagrangian.to_evidence());
                near_misses += usize::from(lagrangian.is_beyond(payment + 1, values));
            }
        }
    }
    assert!(near_misses > 0 || std::env::var_os("QUORATE_CASES").is_some());
}

/// With HiGHS off, these prices are the only bound on `imbalance`, and they are as high as the solver can make them.
#[test]
fn the_solver_s_prices_stay_below_exhaustive_search() {
    let mut met = 0;
    for case in Case::many(100) {
        let problem = Problem::new(case.description.clone()).unwrap();
        let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
        let options = Options {
            minimize: vec![Objective::Imbalance, Objective::MoveCost],
            max_move_cost: case.budget,
            without: vec![Technique::Highs, Technique::Neighbourhoods],
            time_limit: Duration::from_millis(60),
            ..one_thread()
        };
        let outcome = quorate::solver::solve(&problem, &options).unwrap_or_else(|error| panic!("{error}\n{case}"));
        for bound in outcome.bounds.iter().filter(|bound| bound.source == Technique::LoadPrices) {
            let within = layouts.iter().filter(|(_, values)| values.is_within(&bound.ceilings));
            let least = within.map(|(_, values)| values[bound.objective]).min();
            assert!(least.is_none_or(|least| bound.value <= least), "{bound:?}\n{case}");
            met += usize::from(least == Some(bound.value));
        }
    }
    assert!(met > 0 || std::env::var_os("QUORATE_CASES").is_some());
}

#[test]
fn the_cheapest_way_into_the_bands_is_certified() {
    let mut description = quorate::generate(Family::Uncapped, 15, 120, 3).unwrap();
    description.services.iter_mut().for_each(|service| {
        (service.load, service.primary_load, service.move_cost) = (None, None, None);
    });
    let problem = Problem::new(description).unwrap();
    let options = Options {
        minimize: vec![Objective::Imbalance, Objective::MoveCost],
        time_limit: Duration::from_secs(3),
        ..one_thread()
    };
    let (plan, certificate) = quorate::solve_certified(&problem, &options).unwrap();
    let verification = quorate::verify(&problem, &plan, &certificate, Duration::MAX);
    // HiGHS may have raised the bound beyond what the prices show.
    let expected = if plan.rests_on_highs.is_empty() { Judgement::Confirmed } else { Judgement::Weaker };
    assert_eq!(verification.judgement, expected, "{verification}");
    let last = certificate.evidence().proofs.last().unwrap();
    assert!(matches!(last.argument, Argument::Loads(_)) && last.bound > Some(0), "{last:?}");
}
