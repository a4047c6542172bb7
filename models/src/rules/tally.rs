//! Sorting and counting the few nodes or domains of one placement, without allocating.

use smallvec::SmallVec;

pub(super) type Few<T> = SmallVec<[T; 16]>;

pub(super) fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Few<T> {
    let mut items: Few<T> = items.collect();
    items.sort_unstable();
    items
}

/// Each distinct item, in order, with how often it occurs.
pub(super) fn tally<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Few<(T, u64)> {
    sorted(items).chunk_by(T::eq).map(|run| (run[0], run.len() as u64)).collect()
}
