//! Fixed-point numbers, in which reduced costs and bounds are added up exactly.

use std::iter::Sum;
use std::ops::{Add, Sub};

use quorate_proof::FINE_BITS;

/// A multiple of 2^-[`FINE_BITS`], as in the verifier. Whoever adds them states why the sum fits 128 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fixed(pub(crate) i128);

impl Fixed {
    pub(crate) const ZERO: Self = Self(0);
    /// The bound of a problem that has no solution. It may be compared and converted, but not added.
    pub(crate) const INFINITY: Self = Self(i128::MAX);

    /// The number `amount · 2^-bits`.
    pub(crate) fn new(amount: impl Into<i128>, bits: u32) -> Self {
        Self(amount.into() << (FINE_BITS - bits))
    }

    pub(crate) fn whole(amount: impl Into<i128>) -> Self {
        Self::new(amount, 0)
    }

    /// The nearest double, which is only good for steering.
    pub(crate) fn to_f64(self) -> f64 {
        if self == Self::INFINITY { f64::INFINITY } else { self.0 as f64 / (1u64 << FINE_BITS) as f64 }
    }

    pub(crate) fn is_multiple_of(self, step: u64) -> bool {
        self.0 == 0 || (self.0.trailing_zeros() >= FINE_BITS && (self.0 >> FINE_BITS) % i128::from(step) == 0)
    }

    /// The least multiple of `step` that is not below this.
    pub(crate) fn round_up(self, step: u64) -> Self {
        let step = Self::whole(step).0;
        Self(self.0.saturating_add((-self.0).rem_euclid(step)))
    }

    /// The whole part, cut to the range of an objective's values.
    pub(crate) fn to_u64(self) -> u64 {
        (self.0 >> FINE_BITS).clamp(0, u64::MAX.into()) as u64
    }
}

impl Add for Fixed {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Fixed {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Sum for Fixed {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}
