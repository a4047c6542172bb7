//! A run on a derived problem that works for another run. The two problems have the same partitions and nodes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use quorate_models::Objective;

use crate::shared::{Incumbent, Upstream};
use crate::{Bound, SharedState, Technique};

/// What the derived problem is to the whole one, which decides what its bounds say of that.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kinship {
    /// It has the same legal layouts, with the same values of the objectives that it minimises.
    Same,
    /// Its legal layouts are those that have no `breach`, with the same values.
    Hardened,
    /// It only suggests layouts.
    Other,
}

/// How a run stands to what it was started for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Course {
    /// It has told enough, and ends.
    Done,
    /// It goes on until its patience is used up.
    Doubtful,
    /// It goes on until its time limit.
    Promising,
}

/// Passes each layout and bound of a run on to the `whole` one, and ends the run once it has told enough.
pub(crate) struct Relay<'a> {
    whole: &'a SharedState<'a>,
    kinship: Kinship,
    /// It is asked about the run whenever that has gained a layout or a bound.
    course: &'a (dyn Fn(&SharedState) -> Course + Sync),
    gives_up_at: Instant,
    is_promising: AtomicBool,
}

impl<'a> Relay<'a> {
    pub(crate) fn new(
        whole: &'a SharedState<'a>,
        kinship: Kinship,
        course: &'a (dyn Fn(&SharedState) -> Course + Sync),
        gives_up_at: Instant,
    ) -> Self {
        Self { whole, kinship, course, gives_up_at, is_promising: AtomicBool::new(false) }
    }
}

impl Upstream for Relay<'_> {
    fn whole(&self) -> &SharedState<'_> {
        self.whole
    }

    fn is_over(&self) -> bool {
        self.whole.is_over() || (!self.is_promising.load(Relaxed) && Instant::now() >= self.gives_up_at)
    }

    fn steer(&self, run: &SharedState) {
        match (self.course)(run) {
            Course::Done => run.abort(),
            course => self.is_promising.store(course == Course::Promising, Relaxed),
        }
    }

    fn pass_layout(&self, checked: &Incumbent, source: Technique) {
        match self.kinship {
            // The checker would find the same again, and this is the path of most runs with a soft rule.
            Kinship::Hardened => _ = self.whole.accept(checked.layout.clone(), checked.report.clone(), source),
            Kinship::Same | Kinship::Other => _ = self.whole.offer(checked.layout.clone(), source),
        }
    }

    fn pass_bound(&self, mut bound: Bound) {
        if self.kinship == Kinship::Hardened {
            bound.ceilings[Objective::Breach] = 0;
        }
        match self.kinship {
            // A bound on an objective before `breach` turns into one on `breach`, for the layouts that are below it.
            Kinship::Hardened if bound.objective == Objective::Unplaced && bound.value > 0 => {
                let most = if bound.value == SharedState::IMPOSSIBLE { u64::MAX } else { bound.value - 1 };
                let ceilings = bound.ceilings.with(Objective::Unplaced, most.min(bound.ceilings[Objective::Unplaced]));
                self.whole.refute(&ceilings, bound.source, bound.evidence);
            }
            Kinship::Hardened | Kinship::Same => self.whole.post(bound),
            Kinship::Other => {}
        }
    }
}
