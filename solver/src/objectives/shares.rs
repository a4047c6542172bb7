//! Shares a reduction among the parts of a sum, in proportion, rounding at random.

pub(super) struct Shares {
    /// The share of each part that is to go.
    ratio: f64,
    /// The fraction of a unit that earlier parts were spared by rounding.
    owed: f64,
}

impl Shares {
    /// For a sum that is to fall from `value` to `target`.
    pub(super) fn new(value: u64, target: u64, rng: &mut fastrand::Rng) -> Self {
        Self { ratio: (value - target) as f64 / value as f64, owed: rng.f64() }
    }

    /// What the next `part` is to fall to.
    pub(super) fn reduce(&mut self, part: u64) -> u64 {
        self.owed += part as f64 * self.ratio;
        let taken = (self.owed as u64).min(part);
        self.owed -= taken as f64;
        part - taken
    }
}
