//! A YAML value that records the line of each key and item.

use std::collections::HashMap;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

/// Keeps the paths under a very long key from each copying that key.
const MAX_PARENT_PATH_CHARS: usize = 300;
const PATH_SEPARATORS: [char; 3] = ['.', '[', ']'];

pub enum Node {
    Scalar(Value),
    Sequence(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Node)>),
}

/// An entry of a map that a later entry with the same key overrides.
pub struct RepeatedKey {
    /// The key's path, such as `spec.ports[0].name`.
    pub field: String,
    pub ignored_line: u64,
    /// The line of the last entry with this key.
    pub line: u64,
}

impl Node {
    /// Keeps only the last entry for each key, as kubectl does, and adds the others to
    /// `repeated_keys`. `path` is the path of this node.
    pub fn remove_repeated_keys(&mut self, path: &str, repeated_keys: &mut Vec<RepeatedKey>) {
        match self {
            Self::Scalar(_) => {}
            Self::Sequence(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let item_path = format!("{path:.MAX_PARENT_PATH_CHARS$}[{index}]");
                    item.value.remove_repeated_keys(&item_path, repeated_keys);
                }
            }
            Self::Map(fields) => {
                let mut last_lines = HashMap::new();
                for (key, mut value) in std::mem::take(fields).into_iter().rev() {
                    let separator = if path.is_empty() { "" } else { "." };
                    let field = format!("{path:.MAX_PARENT_PATH_CHARS$}{separator}{}", key.value);
                    if let Some(&line) = last_lines.get(&key.value) {
                        repeated_keys.push(RepeatedKey {
                            field,
                            ignored_line: key.referenced.line(),
                            line,
                        });
                        continue;
                    }
                    last_lines.insert(key.value.clone(), key.referenced.line());
                    value.remove_repeated_keys(&field, repeated_keys);
                    fields.push((key, value));
                }
                fields.reverse();
            }
        }
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::Sequence(items) => items.iter().map(|item| item.value.to_json()).collect(),
            Self::Map(fields) => fields
                .iter()
                .map(|(key, value)| (key.value.clone(), value.to_json()))
                .collect(),
        }
    }

    /// Returns the line of the deepest node on `path` that exists. Keys may contain dots, so this
    /// follows the longest key that `path` starts with.
    pub fn find_line(&self, path: &str) -> Option<u64> {
        let path = path.trim_start_matches(PATH_SEPARATORS);
        let (line, child, rest) = match self {
            Self::Scalar(_) => return None,
            Self::Sequence(items) => {
                let (index, rest) = path.split_once(']')?;
                let item = items.get(index.parse::<usize>().ok()?)?;
                (item.referenced.line(), &item.value, rest)
            }
            Self::Map(fields) => {
                let matching_entries = fields.iter().filter_map(|(key, value)| {
                    let rest = strip_key(path, &key.value)?;
                    Some((key.referenced.line(), value, rest))
                });
                matching_entries.min_by_key(|(_, _, rest)| rest.len())?
            }
        };
        Some(child.find_line(rest).unwrap_or(line))
    }

    /// Removes and returns the items, if this node's kind is `List` or one such as `FleetList`.
    pub fn take_list_items(&mut self) -> Option<Vec<Spanned<Node>>> {
        let Self::Map(fields) = self else { return None };
        let (_, kind) = fields.iter().rfind(|(key, _)| key.value == "kind")?;
        if !kind.to_json().as_str()?.ends_with("List") {
            return None;
        }
        match fields.iter_mut().rfind(|(key, _)| key.value == "items")? {
            (_, Self::Sequence(items)) => Some(std::mem::take(items)),
            _ => None,
        }
    }
}

/// Returns the rest of `path`, if `key` is one or more whole segments at its start.
fn strip_key<'a>(path: &'a str, key: &str) -> Option<&'a str> {
    path.strip_prefix(key)
        .filter(|rest| rest.is_empty() || rest.starts_with(PATH_SEPARATORS))
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    /// kubectl sends `2.0` and `1e3` as integers.
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        let is_integer = value.fract() == 0.0 && value.abs() < i64::MAX as f64;
        Ok(Node::Scalar(if is_integer {
            (value as i64).into()
        } else {
            value.into()
        }))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let mut nodes = Vec::new();
        while let Some(node) = items.next_element()? {
            nodes.push(node);
        }
        Ok(Node::Sequence(nodes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = fields.next_entry()? {
            entries.push(entry);
        }
        Ok(Node::Map(entries))
    }
}
