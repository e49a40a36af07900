//! A timestamp in Kubernetes's format.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DATE_LENGTH: usize = "2000-01-01".len();

/// Written in whole seconds. k8s-openapi's own holds a type of an older jiff.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

impl<'de> Deserialize<'de> for Time {
    /// RFC 3339 reaches a day past jiff's range. Such a time reads as the end of that range.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let error = match text.parse() {
            Ok(timestamp) => return Ok(Self(timestamp)),
            Err(error) => error,
        };
        let date = text
            .get(..DATE_LENGTH)
            .and_then(|date| date.parse::<Date>().ok());
        if date.is_some_and(|date| date >= Date::constant(9999, 12, 29)) {
            return Ok(Self(Timestamp::constant(Timestamp::MAX.as_second(), 0)));
        }
        Err(D::Error::custom(error))
    }
}
