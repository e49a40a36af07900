//! Seeded mutation of valid input, to find panics in whatever decodes it.

use fastrand::Rng;
use serde_json::{Value, json};

const EDGE_CASE_STRINGS: [&str; 40] = [
    "",
    " ",
    "0",
    "-1",
    "%",
    "0%",
    "100%",
    "2147483648%",
    "9223372036854775807",
    "1e999",
    "0.0000000001m",
    "8Ei",
    "é",
    "a\u{0}b",
    "\u{202e}😀",
    "a/b/c",
    "~1",
    "../",
    "..",
    "*",
    "*/0 * * * *",
    "0 0 31 2 *",
    "9999999999h",
    "-1s",
    "Mars/Olympus",
    "9999-12-31T23:59:60-23:59",
    "0000-01-01T00:00:00Z",
    "http://[",
    "::",
    "null",
    "&a [*a]",
    "!!binary",
    "<<",
    "---",
    "\r\n",
    "\"",
    "\\ud800",
    "(",
    "in (",
    "!=",
];

/// One round. If the test panics, it prints its seed.
pub struct Fuzzer {
    pub rng: Rng,
    seed: u64,
}

impl Fuzzer {
    /// Returns `round_count` rounds, times `DROMOS_FUZZ` for a long run.
    pub fn rounds(round_count: u64) -> impl Iterator<Item = Self> {
        let multiplier = std::env::var("DROMOS_FUZZ").map_or(1, |multiplier| {
            multiplier.parse().expect("DROMOS_FUZZ is a number")
        });
        (0..round_count * multiplier).map(|seed| Self {
            rng: Rng::with_seed(seed),
            seed,
        })
    }

    pub fn pick<'a, T>(&mut self, options: &'a [T]) -> &'a T {
        &options[self.rng.usize(..options.len())]
    }

    /// The value with one to three of its parts removed, repeated or replaced. Most keep their
    /// type, so that they pass the parser.
    pub fn mutate_json(&mut self, valid: &Value) -> Value {
        let mut value = valid.clone();
        for _ in 0..self.rng.u8(1..=3) {
            let mut pointers = Vec::new();
            list_pointers(&value, String::new(), &mut pointers);
            let other = value
                .pointer(self.pick(&pointers).as_str())
                .cloned()
                .unwrap_or_default();
            let part = value
                .pointer_mut(self.pick(&pointers).as_str())
                .expect("a listed part");
            match (self.rng.u8(..10), &mut *part) {
                (0, _) => *part = other,
                (1, _) => {
                    *part = self
                        .pick(&[
                            json!(null),
                            json!(true),
                            json!([]),
                            json!({}),
                            json!([null]),
                            json!(0.5),
                        ])
                        .clone()
                }
                (2, _) => *part = self.pick_boundary_number(),
                (_, Value::Number(_)) => *part = self.pick_boundary_number(),
                (_, Value::Bool(flag)) => *flag = !*flag,
                (3..=6, Value::String(text)) => *text = self.mutate_text(text),
                (3..=5, Value::Array(items)) => items.extend(items.clone()),
                (_, Value::Array(items)) => drop(items.pop()),
                (choice, Value::Object(fields)) if !fields.is_empty() => {
                    let key = self.pick(&Vec::from_iter(fields.keys().cloned())).clone();
                    let removed_field = fields.remove(&key);
                    let should_rename = choice < 5;
                    if should_rename && let Some(field) = removed_field {
                        fields.insert(self.mutate_text(&key), field);
                    }
                }
                _ => *part = (*self.pick(&EDGE_CASE_STRINGS)).into(),
            }
        }
        value
    }

    /// The bytes with one to three ranges changed, cut or repeated.
    pub fn mutate_bytes(&mut self, valid: &[u8]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        for _ in 0..self.rng.u8(1..=3) {
            let start = self.rng.usize(..=bytes.len());
            let end = self.rng.usize(start..=bytes.len().min(start + 8));
            let replacement = match self.rng.u8(..8) {
                0 => Vec::new(),
                1 => bytes[start..end].repeat(self.rng.usize(2..200)),
                // Text that is cut short must not be cut inside a character.
                2 => "é".repeat(self.rng.usize(..300)).into(),
                3 | 4 => vec![self.rng.u8(..); end - start],
                _ => self.pick(&EDGE_CASE_STRINGS).as_bytes().into(),
            };
            bytes.splice(start..end, replacement);
        }
        bytes
    }

    pub fn mutate_text(&mut self, valid: &str) -> String {
        String::from_utf8_lossy_owned(self.mutate_bytes(valid.as_bytes()))
    }

    /// JSON that is mutated in its values or, one time in four, in its syntax.
    pub fn mutate_json_bytes(&mut self, valid: &Value) -> Vec<u8> {
        if self.rng.u8(..4) == 0 {
            self.mutate_bytes(valid.to_string().as_bytes())
        } else {
            self.mutate_json(valid).to_string().into()
        }
    }

    fn pick_boundary_number(&mut self) -> Value {
        let boundary = *self.pick(&[
            0,
            1,
            1000,
            65_535,
            i32::MAX.into(),
            i32::MIN.into(),
            i64::MAX,
            i64::MIN,
        ]);
        boundary.saturating_add(self.rng.i64(-1..=1)).into()
    }
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The fuzzer's seed was {}.", self.seed);
        }
    }
}

fn list_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    let mut descend =
        |step: String, part| list_pointers(part, format!("{pointer}/{step}"), pointers);
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| descend(index.to_string(), item)),
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, field)| descend(key.replace('~', "~0").replace('/', "~1"), field));
        }
        _ => {}
    }
    pointers.push(pointer);
}
