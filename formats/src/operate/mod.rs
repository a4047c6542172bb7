//! Schedules, scripts and reports.
