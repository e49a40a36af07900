//! An SVG bar chart of the factors by which Dromos is better than Agones, on a logarithmic scale. A
//! bar points left where Dromos is worse.

use super::figure::format_number;
use super::summary::Summary;

const WIDTH: f64 = 960.0;
/// Row names end here, and the scale spans from here to `SCALE_END`.
const SCALE_START: f64 = 380.0;
const SCALE_END: f64 = 790.0;
const TOP_MARGIN: f64 = 56.0;
const BAR_HEIGHT: f64 = 16.0;
const ROW_GAP: f64 = 10.0;
const BETTER_COLORS: [&str; 2] = ["#8ab8e6", "#2b6cb0"];
const WORSE_COLOR: &str = "#c53030";

pub fn render_chart(summary: &Summary) -> String {
    let rows: Vec<_> = summary
        .0
        .iter()
        .flat_map(|table| &table.rows)
        .filter(|row| row.in_chart)
        .map(|row| (&row.name, row.compute_advantages()))
        .filter(|(_, bars)| !bars.is_empty())
        .collect();
    let all_bars = || rows.iter().flat_map(|(_, bars)| bars);
    let min_ratio = all_bars().map(|bar| bar.min).fold(1.0, f64::min);
    let max_ratio = all_bars().map(|bar| bar.max).fold(2.0, f64::max);
    let min_exponent = min_ratio.log2().floor();
    let max_exponent = max_ratio.log2().ceil();
    let ratio_to_x = |ratio: f64| {
        SCALE_START
            + (ratio.log2() - min_exponent) / (max_exponent - min_exponent)
                * (SCALE_END - SCALE_START)
    };
    let height = TOP_MARGIN + BAR_HEIGHT * all_bars().count() as f64 + ROW_GAP * rows.len() as f64;

    let mut shapes = vec![
        format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
        render_label(
            WIDTH / 2.0,
            16.0,
            "middle",
            "How many times better Dromos is: medians, and the range over all runs",
        ),
    ];
    for tick in (min_exponent as i32..=max_exponent as i32).map(|power| 2_f64.powi(power)) {
        let color = if tick == 1.0 { "black" } else { "#ddd" };
        shapes.push(render_line(
            (ratio_to_x(tick), TOP_MARGIN - 6.0),
            (ratio_to_x(tick), height),
            color,
        ));
        shapes.push(render_label(
            ratio_to_x(tick),
            TOP_MARGIN - 16.0,
            "middle",
            &format!("{tick}×"),
        ));
    }
    let mut y = TOP_MARGIN;
    for (name, bars) in &rows {
        shapes.push(render_label(
            SCALE_START - ROW_GAP,
            y + BAR_HEIGHT * bars.len() as f64 / 2.0,
            "end",
            name,
        ));
        for (bar, better_color) in bars.iter().zip(BETTER_COLORS.iter().cycle()) {
            let left = ratio_to_x(bar.median.min(1.0));
            let width = (ratio_to_x(bar.median) - ratio_to_x(1.0)).abs();
            let height = BAR_HEIGHT - 2.0;
            let color = if bar.median < 1.0 {
                WORSE_COLOR
            } else {
                better_color
            };
            let bounds = format!(r#"x="{left:.1}" y="{y}" width="{width:.1}" height="{height}""#);
            shapes.push(format!(r#"<rect {bounds} fill="{color}"/>"#));

            let center_y = y + BAR_HEIGHT / 2.0;
            shapes.push(render_line(
                (ratio_to_x(bar.min), center_y - 1.0),
                (ratio_to_x(bar.max), center_y - 1.0),
                "black",
            ));
            let caption = format!("{}× {}", format_number(bar.median), bar.baseline);
            shapes.push(render_label(
                ratio_to_x(bar.max.max(1.0)) + 6.0,
                center_y,
                "start",
                &caption,
            ));
            y += BAR_HEIGHT;
        }
        y += ROW_GAP;
    }
    let attributes =
        format!(r#"viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12""#);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {attributes}>\n{}\n</svg>\n",
        shapes.join("\n")
    )
}

fn render_line((x1, y1): (f64, f64), (x2, y2): (f64, f64), color: &str) -> String {
    format!(r#"<line x1="{x1:.1}" y1="{y1}" x2="{x2:.1}" y2="{y2}" stroke="{color}"/>"#)
}

fn render_label(x: f64, center_y: f64, anchor: &str, text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!(
        r#"<text x="{x:.1}" y="{}" text-anchor="{anchor}">{text}</text>"#,
        center_y + 3.0
    )
}
