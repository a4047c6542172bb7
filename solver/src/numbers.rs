//! Small routines on numbers.

use quorate_models::Band;

/// The rate of each step of a [`Band`], up to the one at which the last rate begins.
const RATE_OF_STEP: [f64; Band::RATES[Band::RATES.len() - 1].0 as usize + 1] = {
    let (mut rates, mut step, mut piece) = ([0.0; _], 0, 0);
    while piece < Band::RATES.len() {
        if step == Band::RATES[piece].0 as usize {
            piece += 1;
        }
        rates[step] = Band::RATES[piece - 1].1 as f64;
        step += 1;
    }
    rates
};

/// What a distance of so many `steps` from a [`Band`] costs, as a multiple of the first step. It is quick, and only steers.
#[inline(always)]
pub(crate) fn cost_of_steps(steps: f64) -> f64 {
    let rate = RATE_OF_STEP[(steps as i32).clamp(0, RATE_OF_STEP.len() as i32 - 1) as usize];
    rate * (steps - 0.5 * (rate - 1.0))
}

/// The least number from `low` to `high` that passes `test`, given that all above it do; `high` if none does.
pub fn least(mut low: u64, mut high: u64, mut test: impl FnMut(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// A bound from a test that has refuted the ceiling `refuted`: a higher ceiling that it does not refute, though it does
/// refute the one below. That is `u64::MAX` if it refutes `highest`.
pub(crate) fn first_unrefuted(mut refuted: u64, highest: u64, is_refuted: impl Fn(u64) -> bool) -> u64 {
    if is_refuted(highest) {
        return u64::MAX;
    }
    let mut step = 1u64;
    loop {
        let trial = refuted.saturating_add(step).min(highest);
        if trial == highest || !is_refuted(trial) {
            return least(refuted + 1, trial, |ceiling| !is_refuted(ceiling));
        }
        (refuted, step) = (trial, step.saturating_mul(4));
    }
}
