//! Kubernetes quantities, such as `100m` or `1.5Gi`, as exact numbers.

use serde_json::Value;

/// The quantity in billionths, rounded away from zero as Kubernetes does. `None` if it is not a
/// quantity, or overflows.
pub fn parse_nanos(quantity: &Value) -> Option<i128> {
    match quantity {
        Value::String(text) => parse_text(text.trim()),
        Value::Number(number) => parse_text(&number.to_string()),
        _ => None,
    }
}

fn parse_text(text: &str) -> Option<i128> {
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.trim_prefix('+')),
    };
    let suffix_index = text
        .find(|character: char| !character.is_ascii_digit() && character != '.')
        .unwrap_or(text.len());
    let (number, suffix) = text.split_at(suffix_index);
    let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{integer}{fraction}").parse().ok()?;
    let (power_of_two, power_of_ten) = parse_suffix(suffix)?;
    let scaled = digits.checked_mul(1 << power_of_two)?;
    let exponent = power_of_ten
        .checked_add(9)?
        .checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let factor = 10u128.checked_pow(exponent.unsigned_abs())?;
    let nanos = if exponent < 0 {
        scaled.div_ceil(factor)
    } else {
        scaled.checked_mul(factor)?
    };
    Some(sign * i128::try_from(nanos).ok()?)
}

/// Returns the exponents of 2 and of 10 that `suffix` multiplies by.
fn parse_suffix(suffix: &str) -> Option<(usize, i32)> {
    if let Some(index) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .iter()
        .position(|known| *known == suffix)
    {
        return Some((10 * (index + 1), 0));
    }
    match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .position(|known| *known == suffix)
    {
        Some(index) => Some((0, 3 * (index as i32 - 3))),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}
