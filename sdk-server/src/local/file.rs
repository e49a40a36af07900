//! Loads the manifest given with `--file`, and reloads it when it changes.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use jiff::Timestamp;

use super::manifest::{ManifestError, parse_manifest};
use crate::gameserver::GameServer;
use crate::limits::MAX_MANIFEST_BYTES;
use crate::stdout::print_line;
use crate::store::Store;

/// Polling, unlike file system notifications, also works for editors that save by renaming, and for
/// container mounts.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    modified_at: SystemTime,
    size_bytes: u64,
}

pub struct ManifestFile {
    path: PathBuf,
    max_list_capacity: i64,
    /// The version at the last load. `None` if the file's metadata could not be read.
    loaded_version: Option<FileVersion>,
}

impl ManifestFile {
    pub fn new(path: PathBuf, max_list_capacity: i64) -> Self {
        Self {
            path,
            max_list_capacity,
            loaded_version: None,
        }
    }

    pub fn load_server(&mut self) -> anyhow::Result<GameServer> {
        self.loaded_version = self.read_version();
        self.read_manifest()
            .with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn read_manifest(&self) -> Result<GameServer, ManifestError> {
        let file = File::open(&self.path)?;
        let mut contents = Vec::new();
        file.take(MAX_MANIFEST_BYTES + 1)
            .read_to_end(&mut contents)?;
        if contents.len() as u64 > MAX_MANIFEST_BYTES {
            return Err(ManifestError::TooLarge);
        }
        parse_manifest(&contents, self.max_list_capacity)
    }

    fn read_version(&self) -> Option<FileVersion> {
        let metadata = self.path.metadata().ok()?;
        Some(FileVersion {
            modified_at: metadata.modified().ok()?,
            size_bytes: metadata.len(),
        })
    }

    /// Whether it is a pipe or another special file, which can be read only once.
    fn is_consumed_stream(&self) -> bool {
        self.loaded_version.is_some() && !self.path.is_file() && self.path.exists()
    }

    /// Replaces the stored GameServer after each change of the file.
    pub async fn reload_on_change(mut self, store: Arc<Store>) {
        let mut previous_version = self.loaded_version;
        while !self.is_consumed_stream() {
            tokio::time::sleep(POLL_INTERVAL).await;
            let version = self.read_version();
            // Two consecutive polls must agree, so that a partly written file is not read.
            let is_stable = version == previous_version;
            previous_version = version;
            if !is_stable || version == self.loaded_version {
                continue;
            }
            match self.load_server() {
                Ok(server) => {
                    let state = server.status.state.as_str();
                    print_line!(
                        "Read {} again. The state is {state:?}.",
                        self.path.display()
                    );
                    store.update(|buffer| buffer.replace_stored(server, Timestamp::now()));
                }
                Err(error) => print_line!("Kept the server as it was: {error:#}"),
            }
        }
    }
}
