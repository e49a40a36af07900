//! Collects the findings of `dromos check`, and renders them as text.

use dromos_api::{FieldError, Map};
use dromos_core::diagnosis::pluralize;
use serde::Serialize;

use crate::manifest::{Manifest, ParseError};

/// Serializes as the output of `dromos check -o json`.
#[derive(Default, Serialize)]
pub struct Report {
    #[serde(rename = "checked")]
    checked_count: usize,
    /// The number of other projects' objects, by kind.
    #[serde(rename = "skipped")]
    skipped_counts: Map<usize>,
    #[serde(rename = "faults")]
    errors: Vec<Finding>,
    /// These do not affect the exit code.
    warnings: Vec<Finding>,
}

#[derive(Default, Serialize)]
struct Finding {
    file: String,
    line: u64,
    document: usize,
    kind: String,
    name: String,
    field: String,
    message: String,
}

impl Report {
    pub fn is_empty(&self) -> bool {
        self.checked_count == 0 && self.skipped_counts.is_empty() && self.errors.is_empty()
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn add_skipped(&mut self, kind: &str) {
        *self.skipped_counts.entry(kind.into()).or_default() += 1;
    }

    pub fn add_parse_error(&mut self, file: &str, error: ParseError) {
        self.errors.push(Finding {
            file: file.into(),
            line: error.line,
            document: error.document,
            message: error.message,
            ..Finding::default()
        });
    }

    /// Adds the validation `errors` of `manifest`, and a finding for each of its repeated keys.
    pub fn add_checked(&mut self, file: &str, manifest: &Manifest, mut errors: Vec<FieldError>) {
        self.checked_count += 1;
        let build_finding = |line, field, message| Finding {
            file: file.into(),
            line,
            document: manifest.document,
            kind: manifest.kind().into(),
            name: manifest.name().into(),
            field,
            message,
        };
        errors.sort_by_cached_key(|error| manifest.find_line(&error.field));
        for error in errors {
            let line = manifest.find_line(&error.field);
            self.errors
                .push(build_finding(line, error.field, error.message));
        }
        for key in &manifest.repeated_keys {
            let line = key.ignored_line;
            if key.field == "kind" {
                let message = format!("the object on line {line} is lost: put --- between objects");
                self.errors
                    .push(build_finding(key.line, key.field.clone(), message));
            } else {
                let message =
                    format!("Warning: the key is repeated, so its value on line {line} is ignored");
                self.warnings
                    .push(build_finding(key.line, key.field.clone(), message));
            }
        }
    }

    /// Returns a line for each warning and each error, and then a summary.
    pub fn render_lines(&self) -> Vec<String> {
        let findings = self.warnings.iter().chain(&self.errors);
        let mut lines: Vec<String> = findings.map(Finding::render_line).collect();
        lines.push(self.render_summary());
        lines
    }

    fn render_summary(&self) -> String {
        let mut summary = format!(
            "{} checked, {}",
            pluralize(self.checked_count, "object"),
            pluralize(self.errors.len(), "fault")
        );
        if !self.warnings.is_empty() {
            summary += &format!(", {}", pluralize(self.warnings.len(), "warning"));
        }
        if !self.skipped_counts.is_empty() {
            let kinds: Vec<String> = self
                .skipped_counts
                .iter()
                .map(|(kind, count)| format!("{count} {kind}"))
                .collect();
            summary += &format!("; skipped {}", kinds.join(", "));
        }
        summary
    }
}

impl Finding {
    /// The line starts with `file:line:`, which editors and CI systems turn into a link.
    fn render_line(&self) -> String {
        let mut text = format!("{}:{}: document {}", self.file, self.line, self.document);
        if !self.kind.is_empty() {
            let object = format!("{:.63} {:.63}", self.kind, self.name);
            text += &format!(" ({})", object.trim_end());
        }
        if !self.field.is_empty() {
            text += &format!(": {:.300}", self.field);
        }
        format!("{text}: {:.1000}", self.message)
    }
}
