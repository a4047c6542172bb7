//! Threads that take jobs from one list, in order.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many `threads` an option asks for; one for each core if it does not say.
pub(crate) fn count_threads(threads: Option<NonZeroUsize>) -> usize {
    threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

/// The result of `run` for each job from 0 to `jobs`. Each thread has a `workspace` of its own.
pub(crate) fn share_out<W, R: Send>(
    jobs: usize,
    threads: usize,
    workspace: impl Fn() -> W + Sync,
    run: impl Fn(&mut W, usize) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut own, taken) = (workspace(), std::iter::repeat_with(|| next.fetch_add(1, Relaxed)));
        Vec::from_iter(taken.take_while(|&job| job < jobs).map(|job| (job, run(&mut own, job))))
    };
    // These are plain threads, as a solver that waited within rayon's pool would take up other jobs meanwhile.
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let running = Vec::from_iter((0..threads.min(jobs)).map(|_| scope.spawn(work)));
        let ended =
            running.into_iter().map(|each| each.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        ended.flatten().collect()
    });
    done.sort_by_key(|&(job, _)| job);
    done.into_iter().map(|(_, result)| result).collect()
}
