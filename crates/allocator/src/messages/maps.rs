//! Conversion between the hash maps of protobuf messages and the resource's ordered maps.

/// Collects `entries` into another map type, and converts each value with `convert`.
pub fn map_values<From, To, Output: FromIterator<(String, To)>>(
    entries: impl IntoIterator<Item = (String, From)>,
    convert: impl Fn(From) -> To,
) -> Output {
    entries
        .into_iter()
        .map(|(key, value)| (key, convert(value)))
        .collect()
}
