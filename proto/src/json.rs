//! Serde adapters for the two differences between protobuf's JSON mapping and serde's defaults.

use serde::{Deserialize, Deserializer};

/// Deserializes `null` as `T::default()`.
pub fn deserialize_null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Serializes an `i64` as a string, and deserializes it from a string or a number.
pub mod int64 {
    use std::fmt;

    use serde::de::{Error, Unexpected, Visitor};
    use serde::{Deserializer, Serializer};

    /// Above this magnitude, an `f64` cannot represent every integer.
    const MAX_SAFE_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

    pub fn serialize<S: Serializer>(value: &i64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
        deserializer.deserialize_any(Int64Visitor)
    }

    struct Int64Visitor;

    impl Visitor<'_> for Int64Visitor {
        type Value = i64;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a 64-bit integer, as a number or a string")
        }

        fn visit_unit<E: Error>(self) -> Result<i64, E> {
            Ok(0)
        }

        fn visit_i64<E: Error>(self, value: i64) -> Result<i64, E> {
            Ok(value)
        }

        fn visit_u64<E: Error>(self, value: u64) -> Result<i64, E> {
            value
                .try_into()
                .map_err(|_| E::invalid_value(Unexpected::Unsigned(value), &self))
        }

        // Engines whose JSON has only doubles send `5.0`.
        fn visit_f64<E: Error>(self, value: f64) -> Result<i64, E> {
            if value.fract() == 0.0 && value.abs() <= MAX_SAFE_INTEGER {
                Ok(value as i64)
            } else {
                Err(E::invalid_value(Unexpected::Float(value), &self))
            }
        }

        fn visit_str<E: Error>(self, value: &str) -> Result<i64, E> {
            value
                .parse()
                .map_err(|_| E::invalid_value(Unexpected::Str(value), &self))
        }
    }
}
