//! What a terminal shows while it waits.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use quorate::models::Values;
use quorate::{Cause, Measured, Options, Problem, Progress};

/// A bar that counts up to `total` of `things`. It is cleared when it is dropped.
pub(super) fn show_count(total: usize, things: &'static str) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {elapsed}, {eta} left")?;
    let bar = ProgressBar::new(total as u64).with_style(style).with_message(things);
    bar.enable_steady_tick(Duration::from_millis(500));
    Ok(bar)
}

/// Shows value, bound and gap. The line is cleared when it is dropped.
pub(super) struct ProgressLine(ProgressBar);

impl ProgressLine {
    /// Follows the run that `options` will make, if standard error is a terminal.
    pub(super) fn show(problem: &Problem, options: &mut Options) -> Option<Self> {
        let line = Some(ProgressBar::new_spinner()).filter(|line| !line.is_hidden())?;
        line.set_style(ProgressStyle::with_template("{elapsed:>4}  {wide_msg}").ok()?);
        line.enable_steady_tick(Duration::from_millis(200));
        let (shared, today) = (line.clone(), Values::today(problem));
        options.on_progress = Some(Arc::new(move |progress| shared.set_message(describe(progress, &today))));
        Some(Self(line))
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Does `work`. If that takes long, the first causes go to standard error without waiting for its end.
pub(super) fn announce_causes<T>(line: Option<&ProgressLine>, work: impl FnOnce(&(dyn Fn(&Cause) + Sync)) -> T) -> T {
    const QUIET_TIME: Duration = Duration::from_millis(400);
    const MOST_ANNOUNCED: usize = 5;
    let ((sender, causes), (running, ended)) = (channel::<String>(), channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(QUIET_TIME) == Err(RecvTimeoutError::Timeout) {
                for text in causes.iter().take(MOST_ANNOUNCED) {
                    let show = || super::output::note(&text);
                    line.map_or_else(show, |line| line.0.suspend(show));
                }
            }
        });
        let _running = running;
        work(&move |cause| {
            let rules: Vec<_> = cause.rules.iter().map(|rule| rule.rule.name()).collect();
            // An error only means that enough were shown.
            let _ = sender.send(format!("cause: {} (rules: {})", cause.message, rules.join(", ")));
        })
    })
}

fn describe(&Progress { objective, value, bound, .. }: &Progress, today: &Values) -> String {
    let Some(value) = value else { return "looking for a legal layout".into() };
    let (shown_value, shown_bound) = (objective.format(value), objective.format(bound));
    let gap = quorate::formats::text::format_gap(Measured { objective, value, bound }.gap(today));
    format!("{objective} {shown_value}, bound {shown_bound}, gap {gap}  (Ctrl-C keeps this plan)")
}
