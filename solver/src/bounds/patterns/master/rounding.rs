//! Rounds the master's fractional solution to one pattern for each block, by diving.

use super::Master;
use crate::dense::pattern::Change;
use crate::parameters::branch_and_price::{
    FREE_BLOCKS_PER_FIXED, MOST_ROUNDING_PASSES, ROUNDING_NOISE, SWEEPS_PER_ROUNDING_PASS, WHOLE_WEIGHT,
};

impl Master {
    /// Fixes blocks to their heaviest patterns in passes, the least fractional first, and lets the others adapt in
    /// between. Returns the changes of the chosen patterns, and leaves the master as it was.
    pub(in crate::bounds::patterns) fn round(&mut self, rng: &mut fastrand::Rng) -> Vec<Change> {
        let multipliers = self.multipliers.clone();
        let weights: Vec<f64> = self.pools.iter().flatten().map(|pattern| pattern.weight).collect();
        let mut free: Vec<usize> = (0..self.pools.len()).collect();
        let mut changes = Vec::new();
        while !free.is_empty() {
            let mut ranked: Vec<_> = free.iter().map(|&block| (block, self.heaviest(block, rng))).collect();
            ranked.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
            let fixed = ranked.len().div_ceil(FREE_BLOCKS_PER_FIXED).max(self.pools.len() / MOST_ROUNDING_PASSES);
            for (block, (_, chosen)) in ranked.drain(ranked.len().saturating_sub(fixed)..) {
                for index in 0..self.pools[block].len() {
                    self.reweigh(block, index, f64::from(index == chosen) - self.pools[block][index].weight);
                }
                changes.extend(&self.pools[block][chosen].changes);
            }
            free = ranked.into_iter().map(|(block, _)| block).collect();
            for _ in 0..SWEEPS_PER_ROUNDING_PASS {
                free.iter().for_each(|&block| _ = self.improve(block));
            }
        }
        self.multipliers = multipliers;
        self.pools.iter_mut().flatten().zip(weights).for_each(|(pattern, weight)| pattern.weight = weight);
        changes
    }

    /// The score and index of the heaviest pattern of `block`, after noise. A whole pattern outscores all others.
    fn heaviest(&self, block: usize, rng: &mut fastrand::Rng) -> (f64, usize) {
        let mut score = |weight| weight * if weight > WHOLE_WEIGHT { 2.0 } else { 1.0 - ROUNDING_NOISE * rng.f64() };
        let scores = self.pools[block].iter().map(|pattern| score(pattern.weight));
        scores.zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).expect("no pool is empty")
    }
}
