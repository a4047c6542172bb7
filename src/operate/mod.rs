//! Schedules, resilience and reports.
