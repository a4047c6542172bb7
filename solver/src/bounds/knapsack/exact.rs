//! Evaluates the kernel's Lagrangian in whole numbers, so that no pruning rests on a rounding error.
//!
//! A double holds each whole number up to 2^53 exactly, and each such number times a power of two. An item's cost is
//! a whole number of *cost units*, and its weight is a whole load divided by a power of two. So if the multipliers are
//! rounded to suitable powers of two, each term of the Lagrangian is a whole multiple of one unit. If the terms'
//! magnitudes add up to less than 2^53 of that unit, the simplex's own vectorised sum is exact, in any order.
//!
//! Where loads, costs or multipliers are so large that such rounding would lose too much, the multipliers stay as they
//! are, the doubles only steer, and the sum is taken again in 128 bits before anything is pruned.

use quorate_proof::FINE_BITS;

use super::branch::{Branch, Item, dot};
use super::fixed::Fixed;
use crate::parameters::knapsack::{COST_BITS, MOST_AUDITED_ITEMS, MOST_DIMENSIONS, ROUNDING_SHARE};

/// Any two whole numbers of up to this many bits add up exactly in a double.
const EXACT_BITS: u32 = 52;
const _: () = assert!(MOST_DIMENSIONS <= 1 << 5 && COST_BITS <= FINE_BITS, "the ranges below rely on this");
const MOST_EXACT: f64 = (1u64 << EXACT_BITS) as f64;
/// In 128 bits a multiplier is at most this many units, and a cost unit at most [`MOST_UNITS_PER_COST`]. Costs, rooms
/// and the sum of all items' loads are within 2^53, and there are up to 2^5 dimensions, so all sums are within 2^119.
const MOST_MULTIPLIER: i64 = 1 << 58;
const MOST_UNITS_PER_COST: f64 = (1u128 << 64) as f64;

/// The units of one knapsack's numbers.
pub(super) struct Units<const M: usize> {
    /// For each dimension, the load that a weight of 1 stands for. It is a power of two.
    pub(super) loads: [f64; M],
    /// The cost unit, which is a power of two. It is also `2^cost_shift` in the units of [`Fixed`].
    cost: f64,
    cost_shift: u32,
    /// In any branch, the magnitudes of the terms of the Lagrangian and of one more reduced cost add up to at most
    /// `cost_reach + multipliers · weight_reach`.
    cost_reach: f64,
    weight_reach: [f64; M],
    /// Multipliers are rounded as long as that sum is at most this.
    most_reach: f64,
}

impl<const M: usize> Units<M> {
    /// The units for a root with this `room` and so many `items`, whose weights are within ±1 and whose costs are
    /// from 0 to `most_cost`. Rounding the multipliers may lose a small share of `tolerance`.
    pub(super) fn new(loads: [f64; M], room: &[f64; M], items: usize, most_cost: Fixed, tolerance: f64) -> Self {
        // An item is added at most once to the keys and once to the sum. A change of key can double its weight.
        let (cost_terms, weight_terms) = (2 * items + 1, 3 * items + 2);
        let cost_bits = (i128::BITS - most_cost.0.leading_zeros()) + (usize::BITS - cost_terms.leading_zeros());
        let cost_shift = cost_bits.saturating_sub(EXACT_BITS).max(FINE_BITS - COST_BITS);
        let cost = power_of_two(cost_shift as i32 - FINE_BITS as i32);
        // The terms' unit must divide the cost unit. Rounding moves a multiplier by up to that unit for each load.
        let coarsest_unit = cost.min(ROUNDING_SHARE * tolerance / loads.iter().sum::<f64>());
        Self {
            loads,
            cost,
            cost_shift,
            cost_reach: (cost_terms as i64 * (most_cost.0 >> cost_shift) as i64) as f64 * cost + cost,
            weight_reach: room.map(|room| room.abs() + weight_terms as f64),
            // That unit is up to four times the reach, over 2^52: see `round_multipliers`.
            most_reach: coarsest_unit * MOST_EXACT / 4.0,
        }
    }

    /// An item's `cost`, rounded down to the cost unit. That can only lower a bound.
    #[inline]
    pub(super) fn round_cost(&self, cost: Fixed) -> f64 {
        (cost.0 >> self.cost_shift) as i64 as f64 * self.cost
    }

    /// A finite `bound` on a sum of items' costs, rounded up to the cost unit as each such sum is.
    pub(super) fn round_bound(&self, bound: f64) -> Fixed {
        Fixed(i128::from((bound / self.cost).clamp(0.0, MOST_EXACT).ceil() as i64) << self.cost_shift)
    }

    /// Rounds the multipliers of `branch` so that its Lagrangian is exact in doubles, unless that would lose too much.
    #[inline]
    pub(super) fn round_multipliers(&self, branch: &mut Branch<M>) {
        let reach = self.cost_reach + dot(&branch.multipliers, &self.weight_reach);
        branch.is_rounded = reach <= self.most_reach;
        if branch.is_rounded {
            // Rounding at most doubles a multiplier, so the terms stay within `top`, which is 2^52 of their unit.
            // Adding and subtracting `top · load` leaves a multiple of that unit for each load.
            let top = 2.0 * power_of_two_above(reach);
            for (multiplier, load) in branch.multipliers.iter_mut().zip(&self.loads) {
                *multiplier = (*multiplier + top * load) - top * load;
            }
        }
    }

    /// Makes the bound of `branch` and the reduced costs of its `items` safe to prune by, alone or added together.
    pub(super) fn confirm(&self, branch: &mut Branch<M>, items: &mut [Item<M>]) {
        if branch.is_rounded {
            debug_assert!(items.len() > MOST_AUDITED_ITEMS || self.is_exact(branch, items), "the sum was rounded");
            return;
        }
        let whole = self.whole_lagrangian(branch);
        let to_double = |costs: i128| match costs.min(1 << EXACT_BITS) {
            costs if costs < -(1 << EXACT_BITS) => f64::NEG_INFINITY,
            costs => costs as i64 as f64 * self.cost,
        };
        let mut sum = whole.of_keys(branch);
        for item in items.iter_mut().filter(|item| !item.is_excluded) {
            let reduced_cost = whole.reduced_cost(item);
            sum += reduced_cost.min(0);
            item.reduced_cost = to_double(reduced_cost >> whole.cost_shift);
        }
        // Each selection costs whole cost units, so the bound may be rounded up.
        branch.bound = to_double(-(-sum >> whole.cost_shift));
    }

    fn is_exact(&self, branch: &Branch<M>, items: &[Item<M>]) -> bool {
        let whole = self.whole_lagrangian(branch);
        let gains = items.iter().filter(|item| !item.is_excluded).map(|item| whole.reduced_cost(item).min(0));
        let units = branch.bound / self.cost * power_of_two(whole.cost_shift as i32);
        whole.of_keys(branch) + gains.sum::<i128>() == units as i128
    }

    /// By how much the dimensions, weighted by `ray`, overflow however the `items` are chosen; `None` if they need not.
    pub(super) fn overflow(&self, branch: &Branch<M>, items: &[Item<M>], ray: &[f64; M]) -> Option<f64> {
        let unit = self.finest_unit(ray);
        let whole = self.whole(ray, unit, 0);
        let reliefs = items.iter().filter(|item| !item.is_excluded).map(|item| whole.weigh(&item.weight).min(0));
        let overflow = reliefs.sum::<i128>() - whole.weigh(&branch.room);
        (overflow > 0).then_some(overflow as f64 * unit)
    }

    fn whole_lagrangian(&self, branch: &Branch<M>) -> Whole<M> {
        let unit = self.finest_unit(&branch.multipliers).clamp(self.cost / MOST_UNITS_PER_COST, self.cost);
        self.whole(&branch.multipliers, unit, ((self.cost / unit) as u128).ilog2())
    }

    /// The least power of two of which each multiplier, for one load, is at most [`MOST_MULTIPLIER`] times.
    fn finest_unit(&self, multipliers: &[f64; M]) -> f64 {
        let per_load = multipliers.iter().zip(&self.loads).map(|(multiplier, load)| multiplier / load);
        power_of_two_above(per_load.fold(0.0, f64::max).min(f32::MAX.into())) / MOST_MULTIPLIER as f64
    }

    fn whole(&self, multipliers: &[f64; M], unit: f64, cost_shift: u32) -> Whole<M> {
        let round = |lane: usize| ((multipliers[lane] / self.loads[lane] / unit) as i64).clamp(0, MOST_MULTIPLIER);
        Whole { multipliers: std::array::from_fn(round), loads: self.loads, per_cost: 1.0 / self.cost, cost_shift }
    }
}

/// Multipliers as whole numbers. Any that are at least zero give a bound, so their rounding does not matter.
struct Whole<const M: usize> {
    multipliers: [i64; M],
    loads: [f64; M],
    per_cost: f64,
    /// A cost unit is 2 to the power of this in the units of the multipliers.
    cost_shift: u32,
}

impl<const M: usize> Whole<M> {
    fn weigh(&self, weight: &[f64; M]) -> i128 {
        let load = |lane: usize| i128::from((weight[lane] * self.loads[lane]) as i64);
        (0..M).map(|lane| i128::from(self.multipliers[lane]) * load(lane)).sum()
    }

    fn cost(&self, cost: f64) -> i128 {
        i128::from((cost * self.per_cost) as i64) << self.cost_shift
    }

    fn of_keys(&self, branch: &Branch<M>) -> i128 {
        self.cost(branch.cost) - self.weigh(&branch.room)
    }

    fn reduced_cost(&self, item: &Item<M>) -> i128 {
        self.cost(item.cost) + self.weigh(&item.weight)
    }
}

/// The position of a double's exponent, and the value that the exponent has for 1.
const EXPONENT_SHIFT: u32 = f64::MANTISSA_DIGITS - 1;
const EXPONENT_BIAS: i32 = f64::MAX_EXP - 1;

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << EXPONENT_SHIFT)
}

/// The least power of two above a finite `value`, whose sign is ignored.
fn power_of_two_above(value: f64) -> f64 {
    f64::from_bits(((value.abs().to_bits() >> EXPONENT_SHIFT) + 1) << EXPONENT_SHIFT)
}
