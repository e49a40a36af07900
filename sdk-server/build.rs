//! Generates `GrpcMethod`, an enum of every method in the SDK's `.proto` files.
//!
//! `src/serve/grpc_routes.rs` matches on it exhaustively, so the sidecar does not compile until it
//! routes exactly the methods that those files declare.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;

const PROTO_DIRECTORY: &str = "../proto/proto";
/// Each file, with the prefix of its methods' variant names.
const PROTO_FILES: [(&str, &str); 4] = [
    ("sdk.proto", "Stable"),
    ("alpha.proto", "Alpha"),
    ("beta.proto", "Beta"),
    ("dromos.proto", "Dromos"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_DIRECTORY}");
    let mut compiler = protox::Compiler::new([PROTO_DIRECTORY])?;
    compiler.open_files(PROTO_FILES.map(|(file_name, _)| file_name))?;
    let descriptors = compiler.descriptor_pool();

    let mut variants = String::new();
    let mut match_arms = String::new();
    for (file_name, prefix) in PROTO_FILES {
        let file = descriptors
            .get_file_by_name(file_name)
            .expect("the file was opened above");
        for service in file.services() {
            // `Local.Allocate` becomes `DromosLocalAllocate`, and `SDK.Flush` `DromosFlush`.
            let service_name = service.name().trim_start_matches("SDK");
            for method in service.methods() {
                let variant = format!("{prefix}{service_name}{}", method.name());
                let path = format!("/{}/{}", service.full_name(), method.name());
                writeln!(variants, "    {variant},")?;
                writeln!(match_arms, "            {path:?} => Some(Self::{variant}),")?;
            }
        }
    }

    let source = format!(
        "#[derive(Clone, Copy)]
enum GrpcMethod {{
{variants}}}

impl GrpcMethod {{
    fn from_path(path: &str) -> Option<Self> {{
        match path {{
{match_arms}            _ => None,
        }}
    }}
}}
"
    );
    let output_directory = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(output_directory.join("grpc_method.rs"), source)?;
    Ok(())
}
