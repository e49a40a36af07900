//! Renders a series of values as a one-line bar chart.

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Debug, PartialEq)]
pub struct Sparkline {
    pub bars: String,
    /// The value of the highest bar.
    pub peak: f64,
}

/// Scales `values` from zero to their peak, and right-aligns the bars in `width` columns. Only zero
/// gets the lowest bar.
pub fn render_sparkline(values: impl IntoIterator<Item = f64>, width: usize) -> Sparkline {
    let values: Vec<f64> = values.into_iter().collect();
    let peak = values.iter().copied().fold(0.0, f64::max);
    let max_level = (BARS.len() - 1) as f64;
    let mut bars = String::new();
    for value in values {
        let level = if value > 0.0 {
            (value / peak * max_level).ceil()
        } else {
            0.0
        };
        bars.push(BARS[level as usize]);
    }
    Sparkline {
        bars: format!("{bars:>width$}"),
        peak,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparkline_distinguishes_small_values_from_zero_and_pads_to_width() {
        assert_eq!(
            render_sparkline([0.0, 1.0, 350.0, 700.0], 6),
            Sparkline {
                bars: "  ▁▂▅█".into(),
                peak: 700.0
            }
        );
        assert_eq!(
            render_sparkline([0.0, 0.0], 2),
            Sparkline {
                bars: "▁▁".into(),
                peak: 0.0
            }
        );
    }
}
