//! Shares work among techniques by what they have been paying.
//!
//! After each turn a technique rests while the others do some multiple of its work: a small one if the turn paid, and a
//! larger one if not. The clock is counted work, so with one thread a run repeats.

/// How a technique's turn went.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Payoff {
    /// It is in the middle of something, or nothing else could help, so it goes on without a rest.
    Continues,
    /// It came near enough to count as a gain.
    Promising,
    /// It is judged by whether it has improved the incumbent or a bound.
    Ended,
}

/// The rest after a turn, as a multiple of the turn's work.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub(crate) after_gain: f64,
    pub(crate) after_failure: f64,
    /// What each further failure in a row adds.
    pub(crate) backoff: f64,
}

/// A technique with the record of its turns.
pub(crate) struct Paced<T: ?Sized> {
    /// The clock at which its rest ends.
    pub(crate) due: u64,
    failures: u32,
    pub(crate) technique: Box<T>,
}

impl<T: ?Sized> Paced<T> {
    pub(crate) fn new(technique: Box<T>) -> Self {
        Self { due: 0, failures: 0, technique }
    }

    /// Starts the rest after a turn of `work` that ended at `clock`.
    pub(crate) fn rest(&mut self, pace: Pace, (payoff, has_gained): (Payoff, bool), work: u64, clock: u64) {
        let has_paid = has_gained || payoff != Payoff::Ended;
        let rest = match payoff {
            Payoff::Continues => 0.0,
            _ if has_paid => pace.after_gain,
            _ => pace.after_failure + pace.backoff * f64::from(self.failures),
        };
        self.failures = if has_paid { 0 } else { self.failures.saturating_add(1) };
        self.due = clock.saturating_add((rest * work as f64) as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_lengthen_the_rest_and_a_gain_ends_that() {
        let (pace, mut paced) = (Pace { after_gain: 0.5, after_failure: 2.0, backoff: 1.0 }, Paced::new(Box::new(())));
        let turns = [
            (Payoff::Ended, false),
            (Payoff::Ended, false),
            (Payoff::Ended, true),
            (Payoff::Ended, false),
            (Payoff::Continues, false),
        ];
        let rests = turns.map(|turn| {
            paced.rest(pace, turn, 100, 1_000);
            paced.due - 1_000
        });
        assert_eq!(rests, [200, 300, 50, 200, 0]);
    }
}
