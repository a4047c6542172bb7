//! Why a run stopped short of a proof, and which flag buys more.

use std::sync::atomic::Ordering::Relaxed;

use quorate_formats::Percent;
use quorate_models::Problem;
use quorate_solver::engine::UNTIMED_GAP;
use quorate_solver::{Ending, Options};

/// One sentence on a run with `options` that left a gap, after this `ending` of its own or none.
pub fn describe_ending(problem: &Problem, options: &Options, ending: Option<Ending>) -> String {
    match ending {
        Some(Ending::Gap) => format!(
            "the run stopped once every objective was proved to be within {} of the best; a smaller --gap searches on",
            Percent::of(options.gap.unwrap_or_default())
        ),
        Some(Ending::Stall) => format!(
            "the run stopped because its gap was under {} and stood still; with --time-limit it searches on",
            Percent::of(UNTIMED_GAP)
        ),
        None if options.stop.load(Relaxed) => "the run was interrupted".into(),
        None if options.is_untimed => format!(
            "the run stopped at the default time limit for a cluster of this size, {} s; --time-limit gives it more",
            Options::default_time_limit(problem).as_secs()
        ),
        None => "the run stopped at its time limit; a longer --time-limit gives it more".into(),
    }
}
