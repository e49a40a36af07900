//! Reads manifests as kubectl does: YAML or JSON, several documents to a file, and Lists.

mod node;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Spanned, UserMessageFormatter};

use node::{Node, RepeatedKey};

/// One object, with its source locations.
pub struct Manifest {
    /// The document's number in its file, from 1. Empty documents are not counted.
    pub document: usize,
    pub object: Value,
    pub repeated_keys: Vec<RepeatedKey>,
    source: Spanned<Node>,
}

/// A document that is not valid YAML. After a syntax error, the rest of its file is not read.
pub struct ParseError {
    pub document: usize,
    pub line: u64,
    pub message: String,
}

impl ParseError {
    fn new(document: usize, error: serde_saphyr::Error) -> Self {
        let line = error.location().map_or(1, |location| location.line());
        let message = match error {
            serde_saphyr::Error::IOError { cause } => {
                format!("cannot be read as UTF-8 or UTF-16 text: {cause}")
            }
            error => error.render_with_formatter(&UserMessageFormatter),
        };
        Self {
            document,
            line,
            message,
        }
    }
}

impl Manifest {
    /// The object's `kind`, or an empty string.
    pub fn kind(&self) -> &str {
        self.get_string("/kind").unwrap_or_default()
    }

    /// The object's `name`, or else its `generateName`, or else an empty string.
    pub fn name(&self) -> &str {
        self.get_string("/metadata/name")
            .or(self.get_string("/metadata/generateName"))
            .unwrap_or_default()
    }

    fn get_string(&self, pointer: &str) -> Option<&str> {
        self.object.pointer(pointer)?.as_str()
    }

    /// Returns the line of a `field` such as `spec.ports[0].name`, or of its nearest ancestor that
    /// is in the file.
    pub fn find_line(&self, field: &str) -> u64 {
        self.source
            .value
            .find_line(field)
            .unwrap_or(self.source.referenced.line())
    }

    /// Returns one manifest for `source`, or one for each item if it is a List.
    fn from_document(document: usize, mut source: Spanned<Node>) -> Vec<Self> {
        if let Some(items) = source.value.take_list_items() {
            return items
                .into_iter()
                .flat_map(|item| Self::from_document(document, item))
                .collect();
        }
        let mut repeated_keys = Vec::new();
        source.value.remove_repeated_keys("", &mut repeated_keys);
        repeated_keys.sort_by_key(|key| (key.line, key.ignored_line));
        vec![Self {
            document,
            object: source.value.to_json(),
            repeated_keys,
            source,
        }]
    }
}

/// Opens the file at `path`, or the standard input if `path` is `-`.
pub fn open_input(path: &Path) -> anyhow::Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Box::new(file))
}

/// Keeps only one document in memory at a time. The parser bounds each one's size, depth and
/// aliases.
pub fn read_manifests(input: &mut impl Read) -> impl Iterator<Item = Result<Manifest, ParseError>> {
    // Kubernetes reads YAML 1.1, in which a file mode of 0644 is octal.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
        emit_comments: false,
    };
    serde_saphyr::read_with_options(input, options)
        .zip(1..)
        .flat_map(|(source, document)| match source {
            Ok(source) => Manifest::from_document(document, source)
                .into_iter()
                .map(Ok)
                .collect(),
            Err(error) => vec![Err(ParseError::new(document, error))],
        })
}

/// Returns all objects in the file at `path`, or the first error.
pub fn read_objects(path: &Path) -> anyhow::Result<Vec<Value>> {
    let mut objects = Vec::new();
    for result in read_manifests(&mut open_input(path)?) {
        match result {
            Ok(manifest) => objects.push(manifest.object),
            Err(error) => bail!("{}:{}: {}", path.display(), error.line, error.message),
        }
    }
    Ok(objects)
}
