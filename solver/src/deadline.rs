//! When work must end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Options;

#[derive(Clone)]
pub(crate) struct Deadline {
    at: Instant,
    /// Any of these ends it early.
    flags: Vec<Arc<AtomicBool>>,
}

impl Deadline {
    /// The end of a run with `options` that starts now.
    pub(crate) fn of(options: &Options) -> Self {
        const TEN_YEARS: Duration = Duration::from_secs(320_000_000);
        Self { at: Instant::now() + options.time_limit.min(TEN_YEARS), flags: vec![Arc::clone(&options.stop)] }
    }

    pub(crate) fn or_when(&self, flag: &Arc<AtomicBool>) -> Self {
        Self { at: self.at, flags: self.flags.iter().chain([flag]).cloned().collect() }
    }

    pub(crate) fn or_after(&self, time: Duration) -> Self {
        Self { at: Instant::now() + time.min(self.left()), flags: self.flags.clone() }
    }

    /// The end of this `share` of the time that is left.
    pub(crate) fn share(&self, share: f64) -> Self {
        self.or_after(self.left().mul_f64(share))
    }

    pub(crate) fn left(&self) -> Duration {
        let is_stopped = self.flags.iter().any(|flag| flag.load(Relaxed));
        if is_stopped { Duration::ZERO } else { self.at.saturating_duration_since(Instant::now()) }
    }

    pub(crate) fn is_past(&self) -> bool {
        self.left().is_zero()
    }
}
