//! Checks that the C library of a toolchain can be linked into a static program.

use anyhow::{Result, ensure};

use crate::command::{CommandExt, build_command};

/// Older versions load their DNS and `/etc/hosts` resolvers as shared libraries, which the images
/// do not have.
const MIN_VERSION: (u32, u32) = (2, 34);

/// Fails if `compiler` links a glibc whose static programs cannot resolve host names.
pub fn check_version(compiler: &str) -> Result<()> {
    let macros = build_command(compiler, "-dM -E -include features.h -x c -").capture_stdout()?;
    let find_value = |name: &str| {
        let prefix = format!("#define {name} ");
        macros
            .lines()
            .find_map(|line| line.strip_prefix(&prefix)?.parse::<u32>().ok())
    };
    // Another C library, such as musl, defines neither macro and has no such limit.
    let Some(major) = find_value("__GLIBC__") else {
        return Ok(());
    };
    let Some(minor) = find_value("__GLIBC_MINOR__") else {
        return Ok(());
    };
    let (min_major, min_minor) = MIN_VERSION;
    ensure!(
        (major, minor) >= MIN_VERSION,
        "`{compiler}` links glibc {major}.{minor}, whose static programs cannot resolve host \
         names: build with glibc {min_major}.{min_minor} or later, as in Debian 12, Ubuntu 22.04 \
         or RHEL 9"
    );
    Ok(())
}
