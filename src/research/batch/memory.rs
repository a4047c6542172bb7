//! Keeps the jobs in progress within a memory budget, by estimate.

use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::{Backend, Problem};

/// What the smallest job takes.
const BASE: u64 = 32 << 20;

/// What it takes to read `files`, which is also the first guess at solving them.
pub(super) fn estimate_reading(files: &[PathBuf]) -> u64 {
    let bytes: u64 = files.iter().filter_map(|path| path.metadata().ok()).map(|found| found.len()).sum();
    BASE.saturating_add(bytes.saturating_mul(16))
}

pub(super) fn estimate_solving(problem: &Problem, backend: Backend) -> u64 {
    let replicas: u64 = problem.partitions.iter().map(|partition| u64::from(partition.wanted)).sum();
    let nodes = problem.nodes.len() as u64;
    // The whole model has variables for each partition on each node.
    let pairs = if backend == Backend::Auto { 0 } else { problem.partitions.len() as u64 * nodes };
    BASE + 4096 * (replicas + nodes) + 8192 * pairs
}

pub(super) struct Budget {
    total: u64,
    used: Mutex<u64>,
    freed: Condvar,
}

/// A part of the budget, held until it is dropped.
pub(super) struct Permit<'a> {
    budget: &'a Budget,
    bytes: u64,
}

impl Budget {
    pub(super) fn new(total: u64) -> Self {
        Self { total: total.max(1), used: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits until `bytes` are free. A job that is larger than the whole budget runs alone.
    pub(super) fn take(&self, bytes: u64) -> Permit<'_> {
        let bytes = bytes.min(self.total);
        let waited = self.freed.wait_while(self.used(), |used| self.total - *used < bytes);
        *waited.unwrap_or_else(PoisonError::into_inner) += bytes;
        Permit { budget: self, bytes }
    }

    fn used(&self) -> MutexGuard<'_, u64> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    /// Grows to `bytes` if they are free now. Waiting here could deadlock with another job that grows.
    pub(super) fn try_grow(&mut self, bytes: u64) -> bool {
        let more = bytes.min(self.budget.total).saturating_sub(self.bytes);
        let mut used = self.budget.used();
        let is_free = self.budget.total - *used >= more;
        if is_free {
            *used += more;
            self.bytes += more;
        }
        is_free
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.budget.used() -= self.bytes;
        self.budget.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn jobs_in_progress_stay_within_the_budget_and_a_larger_one_runs_alone() {
        let (budget, held) = (Budget::new(100), AtomicU64::new(0));
        std::thread::scope(|scope| {
            for bytes in [30, 60, 70, 500] {
                let (budget, held) = (&budget, &held);
                scope.spawn(move || {
                    for _ in 0..200 {
                        let _permit = budget.take(bytes);
                        let others = held.fetch_add(bytes, SeqCst);
                        std::thread::yield_now();
                        held.fetch_sub(bytes, SeqCst);
                        assert!(others == 0 || others + bytes <= 100);
                    }
                });
            }
        });
    }

    #[test]
    fn a_permit_grows_only_into_free_memory() {
        let budget = Budget::new(100);
        let (mut first, second) = (budget.take(40), budget.take(40));
        assert!(first.try_grow(60) && !first.try_grow(61));
        drop(second);
        assert!(first.try_grow(1000));
    }
}
