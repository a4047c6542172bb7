//! Small routines on whole numbers.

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
