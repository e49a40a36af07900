//! The `google.protobuf` messages that the services use.

/// An int64 that can be absent.
#[derive(Clone, Copy, PartialEq, Eq, Hash, prost::Message)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
pub struct Int64Value {
    /// The wrapped integer.
    #[prost(int64, tag = "1")]
    #[cfg_attr(feature = "json", serde(with = "crate::json::int64"))]
    pub value: i64,
}

impl From<i64> for Int64Value {
    fn from(value: i64) -> Self {
        Self { value }
    }
}

/// An int32 that can be absent.
#[derive(Clone, Copy, PartialEq, Eq, Hash, prost::Message)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
pub struct Int32Value {
    /// The wrapped integer.
    #[prost(int32, tag = "1")]
    pub value: i32,
}

impl From<i32> for Int32Value {
    fn from(value: i32) -> Self {
        Self { value }
    }
}

/// A string that can be absent.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
pub struct StringValue {
    /// The wrapped string.
    #[prost(string, tag = "1")]
    pub value: String,
}

impl From<String> for StringValue {
    fn from(value: String) -> Self {
        Self { value }
    }
}

/// The fields that an update changes.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct FieldMask {
    /// Field names.
    #[prost(string, repeated, tag = "1")]
    pub paths: Vec<String>,
}
