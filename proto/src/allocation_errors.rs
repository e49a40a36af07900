//! The error codes and messages of the allocator service that clients match, because the gRPC
//! status code alone is ambiguous.

/// The message when no server matches. The accompanying gRPC code is a setting of the service.
pub const UNALLOCATED_MESSAGE: &str = "there is no available GameServer to allocate";

/// The message of an Aborted status: every write to a matching server conflicted with another
/// writer, and nothing was allocated.
pub const CONTENTION_MESSAGE: &str = "too many concurrent requests have overwhelmed the system";

/// The suffix of an Unavailable status's message if nothing was allocated. A proxy sends
/// Unavailable without this suffix, even for a request that it did forward.
pub const NOTHING_ALLOCATED: &str = "; nothing was allocated, so try again";

/// A substring of the message when the request's Wasm plugin failed, and nothing was allocated.
/// The gRPC code is Unknown, or Internal from some installations of Agones.
pub const PLUGIN_FAILED: &str = "could not apply the Wasm plugin";

/// The response header that classifies an error for programs, so that they need not parse its
/// message. Agones and Dromos 0.1 do not send it, so a client that finds no such header matches the
/// messages above.
pub const ERROR_CODE_HEADER: &str = "dromos-error-code";

/// The value of [`ERROR_CODE_HEADER`] that accompanies [`NOTHING_ALLOCATED`].
pub const NOTHING_ALLOCATED_CODE: &str = "NothingAllocated";

/// The value of [`ERROR_CODE_HEADER`] that accompanies [`PLUGIN_FAILED`].
pub const PLUGIN_FAILED_CODE: &str = "PluginFailed";
