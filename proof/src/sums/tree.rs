//! Reads a branching tree as a bound on one node's knapsack, in whole numbers.
//!
//! A leaf has a multiplier for each row, from 0 up to the row's weight. Charging that for each unit above or below the
//! threshold never charges more than the row does, and then each free candidate is simply taken if it gains.

use super::NodeKnapsack;
use crate::{Fork, Stop};

/// Multipliers are in units of 2 to the minus this.
pub const MULTIPLIER_BITS: u32 = 24;
/// The highest multiplier, in those units. It keeps every sum within 128 bits.
pub const MOST_MULTIPLIER: u64 = 1 << 58;

impl NodeKnapsack {
    /// A bound on its least cost at the `prices` of all items, in the units of the multipliers; `None` if `forks` is no tree.
    pub(super) fn least(&self, prices: &[i64], forks: &[Fork], stop: Stop) -> Option<i128> {
        let reduced =
            |(&item, &cost): (&u32, &u64)| (i128::from(cost) - i128::from(prices[item as usize])) << MULTIPLIER_BITS;
        let costs = Vec::from_iter(self.candidates.iter().zip(&self.costs).map(reduced));
        // The candidates that are decided on the way to the present fork, and whether each is taken.
        let (mut path, mut is_taken) = (Vec::<usize>::new(), vec![None; costs.len()]);
        let (mut least, mut forks) = (i128::MAX, forks.iter());
        loop {
            match forks.next().filter(|_| !stop())? {
                &Fork::Split(candidate) => {
                    is_taken.get_mut(candidate as usize)?.replace(false).is_none().then_some(())?;
                    path.push(candidate as usize);
                    continue;
                }
                Fork::Leaf(multipliers) => least = least.min(self.of_leaf(&costs, &is_taken, &path, multipliers)?),
            }
            while let Some(done) = path.pop_if(|&mut last| is_taken[last] == Some(true)) {
                is_taken[done] = None;
            }
            let Some(&next) = path.last() else { break };
            is_taken[next] = Some(true);
        }
        let when_empty =
            self.rows.iter().map(|row| i128::from(row.weight.unwrap_or(0)) * i128::from(-row.threshold).max(0));
        let when_used = least.saturating_add(i128::from(self.fixed) << MULTIPLIER_BITS);
        forks.next().is_none().then(|| when_used.min(when_empty.sum::<i128>() << MULTIPLIER_BITS))
    }

    fn of_leaf(
        &self,
        costs: &[i128],
        is_taken: &[Option<bool>],
        path: &[usize],
        multipliers: &[(u32, u64)],
    ) -> Option<i128> {
        let (mut costs, mut sum) = (costs.to_vec(), 0i128);
        multipliers.is_sorted_by(|a, b| a.0 < b.0).then_some(())?;
        for &(row, multiplier) in multipliers {
            let row = self.rows.get(row as usize)?;
            (multiplier <= row.weight.map_or(MOST_MULTIPLIER, |weight| weight << MULTIPLIER_BITS)).then_some(())?;
            sum -= i128::from(multiplier) * i128::from(row.threshold);
            costs.iter_mut().zip(&row.amounts).for_each(|(cost, &it)| *cost += i128::from(multiplier) * i128::from(it));
        }
        let room_left = |row: &'_ super::NodeRow| {
            row.threshold
                - path.iter().filter(|&&it| is_taken[it] == Some(true)).map(|&it| row.amounts[it]).sum::<i64>()
        };
        let limits =
            Vec::from_iter(self.rows.iter().filter(|row| row.weight.is_none()).map(|row| (row, room_left(row))));
        let fits = |candidate: usize| limits.iter().all(|(row, room)| row.amounts[candidate] <= *room);
        let counts = |&(candidate, &cost): &(usize, &i128)| is_taken[candidate].unwrap_or(cost < 0 && fits(candidate));
        Some(sum + costs.iter().enumerate().filter(counts).map(|(_, cost)| cost).sum::<i128>())
    }
}
