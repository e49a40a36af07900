//! A measured number and its unit.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Figure {
    Time(Duration),
    Bytes(u64),
    /// A fraction of one CPU core.
    Cores(f64),
    /// A rate. Higher is better.
    PerSecond(f64),
    /// A count where lower is better, such as writes or rejections.
    Cost(f64),
    /// A count where higher is better, such as allocations.
    Gain(f64),
    /// A number that is not compared, such as a fraction of a limit.
    Plain(f64),
}

impl Figure {
    pub fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
            Self::Cores(value)
            | Self::PerSecond(value)
            | Self::Cost(value)
            | Self::Gain(value)
            | Self::Plain(value) => value,
        }
    }

    /// The factor by which `dromos_value` is better than `agones_value`, or `None` if they are not
    /// comparable.
    pub(super) fn compute_advantage(self, dromos_value: f64, agones_value: f64) -> Option<f64> {
        let ratio = match self {
            Self::Plain(_) => return None,
            Self::PerSecond(_) | Self::Gain(_) => dromos_value / agones_value,
            Self::Time(_) | Self::Bytes(_) | Self::Cores(_) | Self::Cost(_) => {
                agones_value / dromos_value
            }
        };
        if ratio.is_normal() { Some(ratio) } else { None }
    }

    /// Returns the scale and suffix of the unit in which to display `value`.
    pub(super) fn select_unit(self, value: f64) -> (f64, &'static str) {
        let units: &[(f64, &str)] = match self {
            Self::Time(_) => &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
            Self::Bytes(_) => &[
                (1_073_741_824.0, " GiB"),
                (1_048_576.0, " MiB"),
                (1024.0, " KiB"),
                (1.0, " B"),
            ],
            Self::Cores(_) => &[(1e-3, " millicores")],
            Self::PerSecond(_) => &[(1.0, "/s")],
            Self::Cost(_) | Self::Gain(_) | Self::Plain(_) => &[(1.0, "")],
        };
        *units
            .iter()
            .find(|(scale, _)| value >= *scale)
            .unwrap_or(&units[units.len() - 1])
    }

    pub(super) fn format_value(self, value: f64) -> String {
        let (scale, suffix) = self.select_unit(value);
        format!("{}{suffix}", format_number(value / scale))
    }
}

/// Formats `value` with three significant digits, but keeps every digit of the integer part.
pub(super) fn format_number(value: f64) -> String {
    let is_integer = value.fract() == 0.0 || !value.is_finite();
    let decimals = if is_integer {
        0.0
    } else {
        (2.0 - value.abs().log10().floor()).max(0.0)
    };
    format!("{value:.*}", decimals as usize)
}
