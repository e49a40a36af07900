//! Prints JSON and YAML for scripts, and text that is safe in a terminal.

mod escape;

use std::io::{self, Write};

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, data: &impl Serialize) -> anyhow::Result<()> {
        let text = match self {
            Self::Json => escape::format_json(data)?,
            Self::Yaml => escape::format_yaml(data)?,
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
    let text: String = lines
        .into_iter()
        .map(|line| escape_text(line.as_ref()) + "\n")
        .collect();
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// Escapes the unprintable characters in `text`. Games write logs, annotations and Events, and must
/// not be able to control an operator's terminal through them.
pub fn escape_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => escaped.push(' '),
            _ if escape::is_unprintable(character) => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Joins `error` and its causes, but omits a cause that an earlier message already includes.
pub fn format_error(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1) {
        let message = cause.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
    }
    escape_text(&text)
}

/// Aligns `rows` in columns, as kubectl does. Only the last column may have wide characters.
pub fn format_table(rows: &[Vec<String>]) -> Vec<String> {
    let mut column_widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in column_widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let format_row = |row: &Vec<String>| {
        let padded_cells = row
            .iter()
            .zip(&column_widths)
            .map(|(cell, width)| format!("{cell:width$}  "));
        padded_cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(format_row).collect()
}
