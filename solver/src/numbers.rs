//! Small routines on whole numbers.

/// The least number from `low` to `high` that passes `test`, given that all above it do; `high` if none does.
pub fn least(mut low: u64, mut high: u64, mut test: impl FnMut(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
