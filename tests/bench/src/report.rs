//! Records each run's figures, and renders their medians, ranges and ratios as tables and a chart.

mod chart;
mod figure;
mod sample;
mod summary;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use dromos_e2e::System;
use parking_lot::Mutex;

pub use figure::Figure;
use sample::Sample;
use summary::Summary;

/// The figures of one area. Clones share them.
#[derive(Clone, Default)]
pub struct Report(Arc<Mutex<Vec<Sample>>>);

impl Report {
    /// Tables, rows and columns appear in the order of their first figures.
    pub fn table(&self, title: impl Into<String>) -> Table {
        Table {
            report: self.clone(),
            title: title.into(),
            in_chart: false,
        }
    }

    pub fn render_markdown(&self) -> String {
        Summary::from_samples(&self.0.lock()).render_markdown()
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        fs::write(file, serde_json::to_vec(&*self.0.lock())?)
            .with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn load_samples(&self, file: &Path) -> Result<()> {
        let describe_error = || format!("cannot read {}", file.display());
        let json = fs::read(file).with_context(describe_error)?;
        let samples: Vec<Sample> = serde_json::from_slice(&json).with_context(describe_error)?;
        self.0.lock().extend(samples);
        Ok(())
    }

    pub fn render_svg(&self) -> String {
        chart::render_chart(&Summary::from_samples(&self.0.lock()))
    }
}

#[derive(Clone)]
pub struct Table {
    report: Report,
    title: String,
    in_chart: bool,
}

impl Table {
    /// The same table, for rows whose ratio the chart shows. Such a row's name must be clear
    /// without the table's title.
    pub fn charted(&self) -> Self {
        Self {
            in_chart: true,
            ..self.clone()
        }
    }

    /// Records one run's `figure`. Columns whose names start with "Agones" are compared with
    /// Dromos's.
    pub fn record(&self, row: impl Into<String>, column: impl Column, figure: Figure) {
        let table = self.title.clone();
        let row = row.into();
        let column = column.heading().to_owned();
        eprintln!(
            "{table}: {row}: {column}: {}",
            figure.format_value(figure.value())
        );
        self.report.0.lock().push(Sample {
            table,
            row,
            column,
            figure,
            in_chart: self.in_chart,
        });
    }
}

/// A system, or another heading such as "Kubernetes alone".
pub trait Column {
    fn heading(&self) -> &str;
}

impl Column for System {
    fn heading(&self) -> &str {
        self.name()
    }
}

impl Column for &str {
    fn heading(&self) -> &str {
        self
    }
}
