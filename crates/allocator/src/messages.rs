//! Conversions between the allocator service's protobuf messages and the resource's types.
//!
//! The service decodes requests and encodes responses. Calls to other clusters do the reverse.

mod enums;
pub mod headers;
mod maps;
mod plugin;
mod request;
mod response;
#[cfg(test)]
mod tests;

pub use request::{decode_request, encode_request};
pub use response::{decode_response, encode_error, encode_response};
