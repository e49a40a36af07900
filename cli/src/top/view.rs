//! Lays out the live screen: a title, three charts, the table and a footer.

use std::ops::Range;

use crossterm::style::{ContentStyle, Stylize};
use dromos_core::model::Key;
use dromos_core::summary::{History, Row, Sample, Snapshot};

use super::sparkline::{Sparkline, render_sparkline};
use super::table::render_table;
use super::terminal::{Line, ScreenSize};

/// The lines above the table's first row, including its header.
const HEADER_LINE_COUNT: usize = 8;
const FOOTER_LINE_COUNT: usize = 2;
/// The columns that a chart's label, current value and peak take.
const CHART_TEXT_WIDTH: usize = 34;
const MIN_ROW_CHART_WIDTH: usize = 8;
const MAX_ROW_CHART_WIDTH: usize = 30;
const COLUMN_GAP: usize = 2;

pub struct View {
    pub title: String,
    pub shows_namespaces: bool,
    /// The row that the charts show. With `None`, they show the total.
    pub selected_key: Option<Key>,
}

impl View {
    /// Moves the selection down by `offset` rows. Moving up from the first row clears it.
    pub fn move_selection(&mut self, snapshot: &Snapshot, offset: isize) {
        // Rows are numbered from 1 here, and 0 is no selection.
        let old_number = self
            .find_selected_index(snapshot)
            .map_or(0, |index| index + 1);
        let new_number = old_number
            .saturating_add_signed(offset)
            .min(snapshot.rows.len());
        self.selected_key = new_number
            .checked_sub(1)
            .map(|index| snapshot.rows[index].key());
    }

    fn find_selected_index(&self, snapshot: &Snapshot) -> Option<usize> {
        let selected_key = self.selected_key.as_ref()?;
        snapshot
            .rows
            .iter()
            .position(|row| row.key() == *selected_key)
    }

    /// `is_current` is false while the watches are disconnected.
    pub fn render_lines(
        &self,
        snapshot: &Snapshot,
        history: &History,
        is_current: bool,
        size: ScreenSize,
    ) -> Vec<Line> {
        let selected_index = self.find_selected_index(snapshot);
        let selected_row = selected_index.map(|index| &snapshot.rows[index]);
        let max_row_count = size
            .height
            .saturating_sub(HEADER_LINE_COUNT + FOOTER_LINE_COUNT)
            .max(1);
        // Scrolls only as far as is needed to show the selected row.
        let first_index =
            selected_index.map_or(0, |index| (index + 1).saturating_sub(max_row_count));
        let viewport = first_index..first_index + max_row_count;

        let mut lines = vec![self.render_title(is_current)];
        lines.extend(render_charts(snapshot, history, selected_row, size.width));
        lines.extend(self.render_rows(snapshot, history, viewport.clone(), size.width));
        lines.resize(HEADER_LINE_COUNT + max_row_count, Line::default());
        lines.push(render_status_message(snapshot, selected_row));
        lines.push(render_help(snapshot.rows.len(), viewport));
        lines
    }

    fn render_title(&self, is_current: bool) -> Line {
        let bold = ContentStyle::new().bold();
        if is_current {
            (self.title.clone(), bold)
        } else {
            let warning = "Out of date: the API server does not answer. Trying again.";
            (warning.into(), bold.red())
        }
    }

    /// Renders the table's header and the rows in `viewport`. Each row ends with a chart of its
    /// Allocated servers, if `width` allows.
    fn render_rows(
        &self,
        snapshot: &Snapshot,
        history: &History,
        viewport: Range<usize>,
        width: usize,
    ) -> Vec<Line> {
        let table = render_table(snapshot, self.shows_namespaces);
        let line_widths = table.iter().map(|line| line.chars().count());
        let table_width = line_widths.max().unwrap_or(0) + COLUMN_GAP;
        let chart_width = width.saturating_sub(table_width).min(MAX_ROW_CHART_WIDTH);
        let append_chart = |line: &str, chart: &str| {
            if chart_width < MIN_ROW_CHART_WIDTH {
                return line.to_owned();
            }
            format!("{line:table_width$}{chart:>chart_width$}")
        };

        let mut lines = vec![(
            append_chart(&table[0], "IN USE"),
            ContentStyle::new().bold(),
        )];
        for index in viewport.start..viewport.end.min(snapshot.rows.len()) {
            let row = &snapshot.rows[index];
            let key = row.key();
            let samples = history.rows[&key].iter_newest(chart_width);
            let chart = render_sparkline(samples.map(get_allocated_count), chart_width);
            let mut style = get_row_style(row);
            if self.selected_key == Some(key) {
                style = style.reverse();
            }
            lines.push((append_chart(&table[index + 1], &chart.bars), style));
        }
        lines
    }
}

/// Renders the counts and charts of `selected_row`, or of all servers if it is `None`.
fn render_charts(
    snapshot: &Snapshot,
    history: &History,
    selected_row: Option<&Row>,
    width: usize,
) -> Vec<Line> {
    let (subject, counts, series) = match selected_row {
        Some(row) if row.name.is_empty() => ("No Fleet", row.counts, &history.rows[&row.key()]),
        Some(row) => (&*row.name, row.counts, &history.rows[&row.key()]),
        None => ("All servers", snapshot.total, &history.total),
    };
    let chart_width = width.saturating_sub(CHART_TEXT_WIDTH);
    let render_chart = |label: &str, current_value: String, get_value: fn(&Sample) -> f64| {
        let values = series.iter_newest(chart_width).map(get_value);
        let Sparkline { bars, peak } = render_sparkline(values, chart_width);
        format!(
            "{label:<12}{current_value:>8}  {bars}  peak {}",
            peak.ceil()
        )
    };
    let ready_chart = render_chart("Ready", counts.ready.to_string(), get_ready_count);
    let allocated_chart = render_chart(
        "Allocated",
        counts.allocated.to_string(),
        get_allocated_count,
    );
    let rate = format!("{:.1}/s", series.allocation_rate());
    let rate_chart = render_chart("Allocations", rate, Sample::allocation_rate);

    let plain = ContentStyle::new();
    vec![
        (format!("{subject}: {counts}"), plain),
        Line::default(),
        (ready_chart, plain.green()),
        (allocated_chart, plain.cyan()),
        (rate_chart, plain.magenta()),
        Line::default(),
    ]
}

fn get_ready_count(sample: &Sample) -> f64 {
    sample.counts.ready as f64
}

fn get_allocated_count(sample: &Sample) -> f64 {
    sample.counts.allocated as f64
}

/// Renders the message of `selected_row`, or with no selection that of the first stalled Fleet.
fn render_status_message(snapshot: &Snapshot, selected_row: Option<&Row>) -> Line {
    let first_stalled_row = snapshot.rows.iter().find(|row| row.is_stalled);
    match selected_row.or(first_stalled_row) {
        Some(row) if !row.message.is_empty() => {
            (format!("{}: {}", row.name, row.message), get_row_style(row))
        }
        _ => Line::default(),
    }
}

fn render_help(row_count: usize, viewport: Range<usize>) -> Line {
    let prefix = if row_count == 0 {
        "There are no Fleets or servers here.  ".into()
    } else if row_count > viewport.len() {
        format!(
            "Rows {}-{} of {row_count}.  ",
            viewport.start + 1,
            viewport.end
        )
    } else {
        String::new()
    };
    (
        format!("{prefix}↑↓ choose a Fleet   q quit"),
        ContentStyle::new().dim(),
    )
}

fn get_row_style(row: &Row) -> ContentStyle {
    match row.status.as_str() {
        _ if row.is_stalled => ContentStyle::new().red(),
        "Ready" | "" => ContentStyle::new(),
        _ => ContentStyle::new().yellow(),
    }
}
