//! Loads near 2^32 beside loads of 1, and costs of 10^9 beside costs of 0.1.

use fastrand::Rng;
use quorate_models::limits::{MAX_AMOUNT, MAX_COST, MAX_FACTOR};
use serde_json::Value;

use crate::assert_tested;
use crate::exhaustive::{legal_layouts, optimum};
use crate::optimum::assert_finds;
use crate::tiny::Case;

/// The largest plain amount that a case has.
const STEPS: u64 = 12;

#[test]
fn every_back_end_is_exact_at_the_limits() {
    let mut feasible = 0;
    for mut case in Case::many(300) {
        let mut written = serde_json::to_value(&case.description).expect("a JSON form");
        stretch("", &mut written, &mut Rng::with_seed(case.seed));
        case.description = serde_json::from_value(written).expect("a description");
        let problem = case.problem();
        let Some(layouts) = legal_layouts(&problem, case.budget) else { continue };
        let best = optimum(&layouts, &case.order(&problem));
        case.backends(&problem).for_each(|backend| assert_finds(&case, &problem, backend, best.as_deref()));
        feasible += usize::from(best.is_some());
    }
    assert_tested(feasible);
}

/// Takes most amounts to near a multiple of a twelfth of the limit, and leaves the others small.
fn stretch(key: &str, value: &mut Value, rng: &mut Rng) {
    match (key, &mut *value) {
        // The weights stay small, so that no layout passes the limit on its cost.
        ("cost", _) => {}
        (_, Value::Object(fields)) => fields.iter_mut().for_each(|(key, value)| stretch(key, value, rng)),
        (_, Value::Array(members)) => members.iter_mut().for_each(|value| stretch(key, value, rng)),
        ("moveCost" | "swapCost" | "clusterMoveCost", cost) if cost != "very-high" => {
            *cost = [0.0, 0.1, 0.2, 1e5, 499_999_999.9, 999_999_999.9, MAX_COST][rng.usize(..7)].into();
        }
        ("overbooking", _) if rng.u8(..4) == 0 => *value = MAX_FACTOR.into(),
        ("Memory" | "Cpu" | "reservation" | "nodeCapacity" | "totalCapacity" | "activityThreshold", amount) => {
            if let Some(steps) = amount.as_u64().filter(|&steps| steps <= STEPS && rng.u8(..5) > 0) {
                *amount = (steps * (MAX_AMOUNT / STEPS) + rng.u64(..=MAX_AMOUNT % STEPS)).into();
            }
        }
        _ => {}
    }
}
