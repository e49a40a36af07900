//! Durations in annotations, specs and flags.

use std::time::Duration;

use jiff::SignedDuration;

/// The text is not a duration, or is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be a duration, such as 90s or 2h45m")]
pub struct DurationError;

/// Parses a non-negative duration in Go's grammar, such as `0`, `90s` or `2h45m`.
///
/// It also accepts jiff's forms, such as `5 min` and `PT5M`, since stored objects may have them.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    if let Ok(duration) = text.parse::<SignedDuration>() {
        return Duration::try_from(duration).map_err(|_| DurationError);
    }
    // kube-core parses a text without digits, such as the empty one, as zero.
    let has_digit = text.contains(|character: char| character.is_ascii_digit());
    match text.parse::<kube_core::Duration>() {
        Ok(duration) if has_digit && !duration.is_negative() => Ok(duration.into()),
        _ => Err(DurationError),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_and_jiff_forms_parse() {
        let cases = [
            ("0", 0),
            ("90s", 90_000),
            ("2h45m", 9_900_000),
            (".5s", 500),
            ("1s1m", 61_000),
            ("5 min", 300_000),
        ];
        for (text, expected_millis) in cases {
            assert_eq!(
                parse_duration(text),
                Ok(Duration::from_millis(expected_millis)),
                "{text}"
            );
        }
    }

    #[test]
    fn negative_and_malformed_durations_are_rejected() {
        for text in ["", "+", "5", "-1s", "-.5s", "1d", "soon"] {
            assert_eq!(parse_duration(text), Err(DurationError), "{text}");
        }
    }
}
