//! The live line that shows value, bound and gap while a terminal waits.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use quorate::{Options, Progress};

/// Clears the line when it is dropped.
pub(super) struct ProgressLine(ProgressBar);

impl ProgressLine {
    /// Follows the run that `options` will make, if standard error is a terminal.
    pub(super) fn show(options: &mut Options) -> Option<Self> {
        let line = Some(ProgressBar::new_spinner()).filter(|line| !line.is_hidden())?;
        line.set_style(ProgressStyle::with_template("{elapsed:>4}  {wide_msg}").ok()?);
        line.enable_steady_tick(Duration::from_millis(200));
        let shared = line.clone();
        options.on_progress = Some(Arc::new(move |progress| shared.set_message(describe(progress))));
        Some(Self(line))
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn describe(&Progress { objective, value, bound, .. }: &Progress) -> String {
    let Some(value) = value else { return "looking for a legal layout".into() };
    let (shown_value, shown_bound) = (objective.format(value), objective.format(bound));
    let gap = quorate::format_gap(value, bound);
    format!("{objective} {shown_value}, bound {shown_bound}, gap {gap}  (Ctrl-C keeps this plan)")
}
