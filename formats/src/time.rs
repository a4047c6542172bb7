//! Times as files write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use quorate_models::Finding;

/// Reads an RFC 3339 time. One without an offset is in UTC.
pub fn parse_time(text: &str) -> Result<Timestamp, Finding> {
    let text = text.trim();
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let refusal = || Finding::new(format!("`{text}` is not a time")).help("write it as 2026-03-01T09:30:00Z");
    text.parse().ok().or_else(in_utc).ok_or_else(refusal)
}
