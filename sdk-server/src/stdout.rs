//! Output to stdout that tolerates a closed pipe.

/// Like `println!`, but ignores errors, so a reader that exits, such as `head`, does not stop the
/// sidecar.
macro_rules! print_line {
    ($($format:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($format)*);
    }};
}

pub(crate) use print_line;
