//! Formats counts and ages for messages.

use std::fmt::Display;

use jiff::Timestamp;

/// Returns text such as `1 server` or `2 servers`.
pub fn pluralize(count: impl TryInto<u8> + Display + Copy, noun: &str) -> String {
    let is_singular = matches!(count.try_into(), Ok(1));
    let suffix = if is_singular { "" } else { "s" };
    format!("{count} {noun}{suffix}")
}

/// Formats the time from `since` to `now`, such as `45s`, `12m`, `3h` or `9d`.
pub fn format_age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
