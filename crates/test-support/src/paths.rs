//! Locations of the checkout and of built programs.

use std::path::{Path, PathBuf};

/// A path in the checkout.
pub fn get_project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the crate is in a workspace")
        .join(relative)
}

/// The directory that holds the built programs and, under `images/`, their archives.
pub fn get_build_directory() -> PathBuf {
    std::env::var_os("DROMOS_TEST_BUILD")
        .map_or_else(|| get_project_path("target/dist"), PathBuf::from)
}

/// One of Agones's programs, built static.
pub fn get_agones_binary_path(name: &str) -> PathBuf {
    PathBuf::from(
        std::env::var_os("AGONES_BIN").expect("AGONES_BIN names a directory of Agones's programs"),
    )
    .join(name)
}
