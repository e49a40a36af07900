//! Groups samples into tables, with the median and range of each cell.

use std::fmt::Write;

use dromos_e2e::System;
use indexmap::IndexMap;

use super::figure::{Figure, format_number};
use super::sample::Sample;

pub struct Summary(pub Vec<Table>);

pub struct Table {
    title: String,
    columns: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    pub in_chart: bool,
    kind: Figure,
    /// Each column's values, in ascending order.
    cells: Vec<(String, Vec<f64>)>,
}

/// The factor by which Dromos is better than the Agones column `baseline`: the ratio of the
/// medians, and the extremes over all pairs of runs.
pub struct Advantage<'a> {
    pub baseline: &'a str,
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Summary {
    pub(super) fn from_samples(samples: &[Sample]) -> Self {
        let samples: Vec<&Sample> = samples.iter().collect();
        let tables = group_samples(&samples, |sample| &sample.table)
            .map(|(title, samples)| Table::from_samples(title, &samples))
            .collect();
        Self(tables)
    }

    pub fn render_markdown(&self) -> String {
        self.0.iter().map(Table::render_markdown).collect()
    }
}

/// Groups `samples` by `key`, in the order in which each key first appears.
fn group_samples<'a>(
    samples: &[&'a Sample],
    key: fn(&Sample) -> &String,
) -> impl Iterator<Item = (String, Vec<&'a Sample>)> + use<'a> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for &sample in samples {
        groups.entry(key(sample).clone()).or_default().push(sample);
    }
    groups.into_iter()
}

impl Table {
    fn from_samples(title: String, samples: &[&Sample]) -> Self {
        let columns = group_samples(samples, |sample| &sample.column)
            .map(|(column, _)| column)
            .collect();
        let rows = group_samples(samples, |sample| &sample.row)
            .map(|(name, samples)| Row::from_samples(name, &samples))
            .collect();
        Self {
            title,
            columns,
            rows,
        }
    }

    /// Renders the table, with a column of ratios if any row has an Agones figure to compare.
    fn render_markdown(&self) -> String {
        let is_compared = self
            .rows
            .iter()
            .any(|row| !row.compute_advantages().is_empty());
        let mut header = vec![""];
        header.extend(self.columns.iter().map(String::as_str));
        if is_compared {
            header.push("Times better");
        }
        let mut text = format!(
            "\n### {}\n\n| {} |\n|{}\n",
            self.title,
            header.join(" | "),
            "---|".repeat(header.len())
        );
        for row in &self.rows {
            let mut cells = vec![row.name.clone()];
            cells.extend(self.columns.iter().map(|column| row.format_cell(column)));
            if is_compared {
                let ratios: Vec<String> = row
                    .compute_advantages()
                    .iter()
                    .map(|advantage| format_number(advantage.median))
                    .collect();
                cells.push(ratios.join("; "));
            }
            writeln!(text, "| {} |", cells.join(" | ")).expect("writing to a String cannot fail");
        }
        text
    }
}

impl Row {
    fn from_samples(name: String, samples: &[&Sample]) -> Self {
        let cells = group_samples(samples, |sample| &sample.column).map(|(column, samples)| {
            let mut values: Vec<_> = samples.iter().map(|sample| sample.figure.value()).collect();
            values.sort_by(f64::total_cmp);
            (column, values)
        });
        let in_chart = samples.iter().any(|sample| sample.in_chart);
        Self {
            name,
            in_chart,
            kind: samples[0].figure,
            cells: cells.collect(),
        }
    }

    fn get_values(&self, column: &str) -> Option<&[f64]> {
        self.cells
            .iter()
            .find(|(heading, _)| heading == column)
            .map(|(_, values)| values.as_slice())
    }

    fn format_cell(&self, column: &str) -> String {
        let Some(values) = self.get_values(column) else {
            return String::new();
        };
        let median = compute_median(values);
        let median_text = self.kind.format_value(median);
        let (scale, _) = self.kind.select_unit(median);
        let min = format_number(values[0] / scale);
        let max = format_number(values[values.len() - 1] / scale);
        if min == max {
            median_text
        } else {
            format!("{median_text} ({min}–{max})")
        }
    }

    pub fn compute_advantages(&self) -> Vec<Advantage<'_>> {
        let Some(dromos_values) = self.get_values(System::Dromos.name()) else {
            return Vec::new();
        };
        self.cells
            .iter()
            .filter(|(heading, _)| heading.starts_with(System::Agones.name()))
            .filter_map(|(heading, agones_values)| {
                self.compare_values(dromos_values, agones_values, heading)
            })
            .collect()
    }

    fn compare_values<'a>(
        &self,
        dromos_values: &[f64],
        agones_values: &[f64],
        baseline: &'a str,
    ) -> Option<Advantage<'a>> {
        let median = self
            .kind
            .compute_advantage(compute_median(dromos_values), compute_median(agones_values))?;
        let mut min = median;
        let mut max = median;
        for &dromos_value in dromos_values {
            for &agones_value in agones_values {
                if let Some(ratio) = self.kind.compute_advantage(dromos_value, agones_value) {
                    min = min.min(ratio);
                    max = max.max(ratio);
                }
            }
        }
        Some(Advantage {
            baseline,
            median,
            min,
            max,
        })
    }
}

fn compute_median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::report::Report;

    #[test]
    fn report_renders_medians_ranges_and_ratios() {
        let report = Report::default();
        let table = report.table("Work");
        for (dromos_millis, agones_millis) in [(900, 3000), (1500, 3000), (1000, 3000)] {
            table.charted().record(
                "Wait",
                System::Dromos,
                Figure::Time(Duration::from_millis(dromos_millis)),
            );
            table.record(
                "Wait",
                System::Agones,
                Figure::Time(Duration::from_millis(agones_millis)),
            );
        }
        table
            .charted()
            .record("Rate <all>", System::Dromos, Figure::PerSecond(100.0));
        table.record("Rate <all>", System::Agones, Figure::PerSecond(400.0));
        table.record("Rate <all>", "Limit", Figure::PerSecond(512.34));
        table.record("Refused", System::Dromos, Figure::Cost(0.0));
        table.record("Refused", System::Agones, Figure::Cost(7.0));

        let expected = "
### Work

|  | Dromos | Agones | Limit | Times better |
|---|---|---|---|---|
| Wait | 1 s (0.900–1.50) | 3 s |  | 3 |
| Rate <all> | 100/s | 400/s | 512/s | 0.250 |
| Refused | 0 | 7 |  |  |
";
        assert_eq!(report.render_markdown(), expected);
        let svg = report.render_svg();
        assert!(
            svg.contains(">Rate &lt;all&gt;<")
                && svg.contains(">0.250× Agones<")
                && !svg.contains("Refused"),
            "{svg}"
        );
    }
}
