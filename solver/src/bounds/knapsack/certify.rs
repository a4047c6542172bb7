//! Records a search in the form that the verifier checks.

use quorate_proof::{self as verify, MOST_WEIGHT, PRICE_BITS};

use super::{Fixed, Goal, Knapsack};
use crate::parameters::knapsack::{CERTIFICATE_LOSS, RECORDING_EFFORT_FACTOR, RELATIVE_CERTIFICATE_LOSS};

/// A proof for [`verify::Knapsack::least`] that is within `tolerance` of the optimum, if `effort` allows.
///
/// The first search finds the bound. The second knows it from the start, so its record is short.
pub(crate) fn prove_knapsack(exact: &verify::Knapsack, tolerance: f64, effort: u64) -> Vec<u64> {
    if exact.overflows.is_empty() {
        return Vec::new();
    }
    let mut knapsack = Knapsack::default();
    knapsack.reset(&exact.overflows.iter().map(|&overflow| -overflow as f64).collect::<Vec<_>>());
    let mut weights = Vec::new();
    for (option, &(group, cost)) in exact.options.iter().enumerate() {
        weights.clear();
        weights.extend(exact.relief(option).iter().map(|&relief| -f64::from(relief)));
        knapsack.add_option(Fixed::new(cost, PRICE_BITS), &weights);
        if exact.options.get(option + 1).is_none_or(|next| next.0 != group) {
            knapsack.close_group();
            if group < exact.residents {
                knapsack.prioritise_groups();
            }
        }
    }
    // The verifier counts costs in finer units than the kernel's goals do.
    let scale = f64::from(1 << PRICE_BITS);
    let aim = |below: f64, tolerance: f64, effort| Goal { below: below / scale, tolerance: tolerance / scale, effort };
    let gcd = exact.gcd as f64;
    let margin = CERTIFICATE_LOSS.max(RELATIVE_CERTIFICATE_LOSS * gcd);
    // This is safely above the cost of every selection, so reaching it shows that none fits.
    let below = (exact.dearest() as f64 + 2.0) * gcd + 4.0 * CERTIFICATE_LOSS;
    let bound = knapsack.solve(aim(below, tolerance.max(gcd - 2.0 * margin), effort)).bound.to_f64() * scale;
    let goal = ((bound - margin) / gcd).floor() + 1.0;
    if goal < 1.0 {
        return Vec::new();
    }
    let mut proof = vec![goal as u64];
    for step in knapsack.record(aim((goal - 1.0) * gcd + margin, 0.0, RECORDING_EFFORT_FACTOR * effort)) {
        proof.push(step.split.map_or(0, |(option, is_first)| 1 + 2 * u64::from(option) + u64::from(is_first)));
        let whole =
            |multiplier: f64| ((multiplier * scale * (1u64 << exact.shift) as f64).round() as u64).min(MOST_WEIGHT);
        proof.extend(step.multipliers.into_iter().map(whole).chain(std::iter::repeat(0)).take(exact.overflows.len()));
    }
    proof
}
