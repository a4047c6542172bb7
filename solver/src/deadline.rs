//! When work must end: at its time, at a flag, or once one of its solves has found itself at fault.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::{Bound, Evidence, Options, Outcome, SolveError};

#[derive(Clone)]
/// The end of some work, and what its side questions have to tell whoever asked them.
pub struct Deadline {
    at: Instant,
    /// Any of these ends it early.
    flags: Vec<Arc<AtomicBool>>,
    /// It is shared with every deadline that is made from this one.
    fault: Arc<OnceLock<String>>,
    /// Whether the answer to any side question rests on HiGHS. It is shared in the same way.
    rests_on_highs: Arc<AtomicBool>,
}

impl Deadline {
    /// The end of a run with `options` that starts now.
    pub fn of(options: &Options) -> Self {
        const TEN_YEARS: Duration = Duration::from_secs(320_000_000);
        let at = Instant::now() + options.time_limit.min(TEN_YEARS);
        Self { at, flags: vec![Arc::clone(&options.stop)], fault: Arc::default(), rests_on_highs: Arc::default() }
    }

    /// This deadline, or the raising of `flag` if that comes first.
    pub fn or_when(&self, flag: &Arc<AtomicBool>) -> Self {
        Self { flags: self.flags.iter().chain([flag]).cloned().collect(), ..self.clone() }
    }

    /// This deadline, or `time` from now if that comes first.
    pub fn or_after(&self, time: Duration) -> Self {
        Self { at: Instant::now() + time.min(self.left()), ..self.clone() }
    }

    /// The end of this `share` of the time that is left.
    pub fn share(&self, share: f64) -> Self {
        self.or_after(self.left().mul_f64(share))
    }

    /// The time that is left.
    pub fn left(&self) -> Duration {
        let is_stopped = self.fault.get().is_some() || self.flags.iter().any(|flag| flag.load(Relaxed));
        if is_stopped { Duration::ZERO } else { self.at.saturating_duration_since(Instant::now()) }
    }

    /// Whether the work should end.
    pub fn is_past(&self) -> bool {
        self.left().is_zero()
    }

    /// Ends the work, and keeps `fault` for [`Deadline::check`].
    pub fn fail(&self, fault: String) {
        self.fault.get_or_init(|| fault);
    }

    /// Passes on the `result` of a solve, and keeps an internal error even if the caller can do without the answer.
    pub fn note(&self, result: Result<Outcome, SolveError>) -> Result<Outcome, SolveError> {
        match &result {
            Err(SolveError::Internal(fault)) => self.fail(fault.clone()),
            Ok(outcome) if outcome.bounds.iter().any(Bound::rests_on_highs) => self.rests_on_highs.store(true, Relaxed),
            _ => {}
        }
        result
    }

    /// What a conclusion from the solves under this deadline rests on.
    pub fn evidence(&self) -> Evidence {
        if self.rests_on_highs.load(Relaxed) { Evidence::Highs } else { Evidence::WholeNumbers }
    }

    /// The first internal error of any work under this deadline. Whoever made the deadline asks before it answers.
    pub fn check(&self) -> Result<(), SolveError> {
        self.fault.get().map_or(Ok(()), |fault| Err(SolveError::Internal(fault.clone())))
    }
}
