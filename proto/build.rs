//! Compiles `proto/` with protox, so that the build does not require protoc.

use std::error::Error;

use protox::prost_reflect::{DescriptorPool, Kind};
use tonic_prost_build::Builder;

const WELL_KNOWN_PACKAGE: &str = ".google.protobuf";
const WELL_KNOWN_MODULE: &str = "crate::well_known";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files(["sdk.proto", "alpha.proto", "beta.proto", "dromos.proto"])?;
    if cfg!(feature = "allocation") {
        compiler.open_file("allocation.proto")?;
    }

    let mut builder = tonic_prost_build::configure()
        .build_client(cfg!(feature = "client"))
        .build_server(cfg!(feature = "server"))
        .build_transport(false)
        .compile_well_known_types(true)
        .extern_path(WELL_KNOWN_PACKAGE, WELL_KNOWN_MODULE);
    if cfg!(feature = "json") {
        builder = add_sdk_serde_attributes(builder, &compiler.descriptor_pool());
    }
    builder.compile_fds(compiler.file_descriptor_set())?;

    #[cfg(all(feature = "json", feature = "allocation"))]
    pbjson_build::Builder::new()
        .register_descriptors(&compiler.encode_file_descriptor_set())?
        .extern_path(WELL_KNOWN_PACKAGE, WELL_KNOWN_MODULE)
        .preserve_proto_field_names()
        .emit_fields()
        .ignore_unknown_fields()
        .build(&[".allocation"])?;
    Ok(())
}

/// Derives serde on the SDK's messages. They cannot use pbjson, which omits an unset message field
/// where Unity requires `null`.
fn add_sdk_serde_attributes(mut builder: Builder, pool: &DescriptorPool) -> Builder {
    let sdk_messages = pool
        .all_messages()
        .filter(|message| message.package_name().contains(".sdk"));
    for message in sdk_messages {
        if message.parent_message().is_none() {
            // A message attribute also applies to nested messages.
            let derive = "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]";
            builder = builder.message_attribute(format!(".{}", message.full_name()), derive);
        }
        for field in message.fields() {
            let name = field.name();
            let alias = field.json_name();
            let codec = match field.kind() {
                Kind::Int64 => r#"with = "crate::json::int64""#,
                _ => r#"deserialize_with = "crate::json::deserialize_null_as_default""#,
            };
            let attribute = format!(r#"#[serde(rename = "{name}", alias = "{alias}", {codec})]"#);
            builder = builder.field_attribute(format!(".{}", field.full_name()), attribute);
        }
    }
    builder
}
