//! Renders a diagnosis as lines of text.

use dromos_core::diagnosis::{Cause, Diagnosis, Event, format_age, pluralize};
use jiff::Timestamp;

const MAX_LISTED_SERVERS: usize = 3;
const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_LOG_LINE_CHARS: usize = 300;
const LABEL_WIDTH: usize = 9;

pub fn render_diagnosis(diagnosis: &Diagnosis, now: Timestamp) -> Vec<String> {
    let mut lines = vec![diagnosis.summary.clone()];
    for cause in &diagnosis.causes {
        push_section(&mut lines, &cause.summary, render_cause(cause));
    }

    let warning_lines: Vec<String> = diagnosis
        .warnings
        .iter()
        .filter(|warning| !is_quoted_by_cause(warning, &diagnosis.causes))
        .map(|warning| render_warning(warning, now))
        .collect();
    if !warning_lines.is_empty() {
        push_section(&mut lines, "Recent warnings:", warning_lines);
    }
    if !diagnosis.read_errors.is_empty() {
        push_section(
            &mut lines,
            "This answer may be incomplete:",
            diagnosis.read_errors.clone(),
        );
    }
    lines
}

/// Appends an empty line, `title`, and the indented lines of `body`.
fn push_section(lines: &mut Vec<String>, title: &str, body: Vec<String>) {
    lines.push(String::new());
    lines.push(title.into());
    lines.extend(body.into_iter().map(|line| format!("  {line}")));
}

fn render_cause(cause: &Cause) -> Vec<String> {
    let mut lines = Vec::new();
    if !cause.servers.is_empty() {
        lines.push(format!("Seen on: {}", format_server_names(&cause.servers)));
    }
    for (label, text) in [("Detail:", &cause.detail), ("Action:", &cause.remediation)] {
        if !text.is_empty() {
            let text = text.trim();
            lines.push(format!("{label:<LABEL_WIDTH$}{text:.MAX_MESSAGE_CHARS$}"));
        }
    }
    for (index, line) in cause.log.iter().enumerate() {
        let label = if index == 0 { "Log:" } else { "" };
        lines.push(format!("{label:<LABEL_WIDTH$}{line:.MAX_LOG_LINE_CHARS$}"));
    }
    lines
}

/// Returns text such as `a, b, c and 2 others`.
fn format_server_names(names: &[String]) -> String {
    let (listed, omitted) = names.split_at(names.len().min(MAX_LISTED_SERVERS));
    let listed = listed.join(", ");
    if omitted.is_empty() {
        return listed;
    }
    format!("{listed} and {}", pluralize(omitted.len(), "other"))
}

/// Whether printing `warning` would repeat the detail of one of `causes`.
fn is_quoted_by_cause(warning: &Event, causes: &[Cause]) -> bool {
    causes.iter().any(|cause| {
        cause.detail.contains(&warning.message)
            || (!cause.detail.is_empty() && warning.message.contains(&cause.detail))
    })
}

fn render_warning(warning: &Event, now: Timestamp) -> String {
    let age = format_age(warning.timestamp(), now);
    let Event {
        reason, message, ..
    } = warning;
    format!("{age:>4} ago  {reason}: {message:.MAX_MESSAGE_CHARS$}")
}
