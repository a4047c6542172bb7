//! Turns a knapsack into the root of a search: keys, items and their units.

use std::array::from_fn;
use std::ops::Range;

use super::Knapsack;
use super::branch::{Branch, Item};
use super::exact::Units;
use super::fixed::Fixed;
use crate::parameters::knapsack::{MOST_DIMENSIONS, RESERVED_DEPTH};

/// Loads are below 2^32, so those of this many options add up exactly in a double.
const MOST_OPTIONS: usize = 1 << 20;

/// A dimension that some selection overflows.
pub(super) struct Binding {
    dimension: usize,
    /// The overflow when each group takes its heaviest option.
    excess: f64,
}

pub(super) struct Root<const M: usize> {
    pub(super) branch: Branch<M>,
    pub(super) items: Vec<Item<M>>,
    /// Each group with its key, which is its cheapest option.
    pub(super) keys: Vec<(u32, u32)>,
    pub(super) cost_of_keys: Fixed,
    pub(super) units: Units<M>,
}

impl Knapsack {
    /// The dimensions that the search keeps. Ignoring one that is out of range only relaxes the problem.
    pub(super) fn binding_dimensions(&self) -> Vec<Binding> {
        let binding = (0..self.room.len()).map(|dimension| {
            let most: f64 = self.groups().map(|group| self.heaviest(group, dimension)).sum();
            Binding { dimension, excess: most - self.room[dimension] }
        });
        let most = if self.costs.len() <= MOST_OPTIONS { MOST_DIMENSIONS } else { 0 };
        binding.filter(|binding| binding.excess > 0.0).take(most).collect()
    }

    #[inline]
    fn heaviest(&self, group: Range<usize>, dimension: usize) -> f64 {
        group.map(|option| self.weight(option, dimension)).fold(0.0, f64::max)
    }

    /// An option that is neither cheaper nor lighter than its key gets an item only if `keeps_dominated`.
    pub(super) fn root<const M: usize>(&self, binding: &[Binding], tolerance: f64, keeps_dominated: bool) -> Root<M> {
        let (mut items, mut keys) = (Vec::with_capacity(RESERVED_DEPTH * self.costs.len()), Vec::new());
        let (mut cost_of_keys, mut most_cost) = (Fixed::ZERO, Fixed::ZERO);
        let mut room: [f64; M] = from_fn(|lane| binding.get(lane).map_or(0.0, |binding| -binding.excess));
        for (group, options) in (0..).zip(self.groups()) {
            let key = options.clone().min_by_key(|&option| self.costs[option]).expect("no group is empty");
            let heaviest: [f64; M] = from_fn(|lane| {
                binding.get(lane).map_or(0.0, |binding| self.heaviest(options.clone(), binding.dimension))
            });
            // Relief from the heaviest option counts only up to the excess (coefficient tightening).
            let tightened = |option: usize| -> [f64; M] {
                from_fn(|lane| {
                    binding.get(lane).map_or(0.0, |&Binding { dimension, excess }| {
                        (self.weight(option, dimension) - heaviest[lane]).max(-excess)
                    })
                })
            };
            let own = tightened(key);
            cost_of_keys = cost_of_keys + self.costs[key];
            (0..M).for_each(|lane| room[lane] -= own[lane]);
            keys.push((group, key as u32));
            for option in options.filter(|&option| option != key) {
                let weight = tightened(option);
                let weight: [f64; M] = from_fn(|lane| weight[lane] - own[lane]);
                if keeps_dominated || weight.iter().any(|&amount| amount < 0.0) {
                    most_cost = most_cost.max(self.costs[option] - self.costs[key]);
                    let (option, key) = (option as u32, key as u32);
                    items.push(Item { weight, cost: 0.0, reduced_cost: 0.0, option, key, group, is_excluded: false });
                }
            }
        }
        let loads = scale_weights(&mut items, &mut room);
        let units = Units::new(loads, &room, items.len(), most_cost, tolerance);
        for item in &mut items {
            item.cost = units.round_cost(self.costs[item.option as usize] - self.costs[item.key as usize]);
        }
        Root { branch: Branch::root(room), items, keys, cost_of_keys, units }
    }
}

/// Divides each dimension by a power of two, which is exact, so that weights are within ±1. Returns the divisors.
fn scale_weights<const M: usize>(items: &mut [Item<M>], room: &mut [f64; M]) -> [f64; M] {
    let largest =
        items.iter().fold([1.0f64; M], |largest, item| from_fn(|lane| largest[lane].max(item.weight[lane].abs())));
    let loads = largest.map(|largest| (largest as u64).next_power_of_two() as f64);
    let scales = loads.map(f64::recip);
    for weight in items.iter_mut().map(|item| &mut item.weight).chain([room]) {
        (0..M).for_each(|lane| weight[lane] *= scales[lane]);
    }
    loads
}
