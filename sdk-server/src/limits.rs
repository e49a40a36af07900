//! The limits on a game's use of its sidecar. `docs/limits.md` lists the same figures.

/// One gRPC message or HTTP body.
pub const MAX_MESSAGE_BYTES: usize = 2 << 20;
/// One health ping. Requests and responses up to this size count toward no shared budget.
pub const MAX_SMALL_MESSAGE_BYTES: usize = dromos_proto::body::BUDGET_EXEMPT_BYTES;
/// All larger request bodies that are partly received.
pub const MAX_INCOMPLETE_BODY_BYTES: usize = 8 << 20;
/// Mutations that were accepted and are not stored yet.
pub const MAX_PENDING_BYTES: usize = 4 << 20;
/// Open watches, over gRPC, HTTP and WebSocket together.
pub const MAX_WATCHES: usize = 256;
/// Versions retained for a slow watcher. Past this, it skips the oldest.
pub const MAX_WATCH_BACKLOG_VERSIONS: usize = 16;
/// The total JSON size of those versions.
pub const MAX_WATCH_BACKLOG_BYTES: usize = 4 << 20;
/// A larger response or watch message is sent in chunks.
pub const MAX_UNCHUNKED_BYTES: usize = 64 << 10;
/// All distinct chunked messages that are being sent. Past this, the least recently read one ends
/// with an error.
pub const MAX_POOLED_RESPONSE_BYTES: usize = 16 << 20;
/// Unary responses in the connections' buffers. Past this, calls that would add more are rejected.
pub const MAX_BUFFERED_RESPONSE_BYTES: usize = 8 << 20;
/// Open connections on one port.
pub const MAX_CONNECTIONS: usize = 512;
/// Open calls on one gRPC connection.
pub const MAX_GRPC_STREAMS: u32 = 1024;
/// The file given with `--file`.
pub const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// User input that an error message quotes. gRPC clients discard responses with long messages.
const MAX_QUOTED_INPUT_BYTES: usize = 100;

/// Returns the prefix of the user's `input` that an error message may quote.
pub fn truncate_input(input: &str) -> &str {
    &input[..input.floor_char_boundary(MAX_QUOTED_INPUT_BYTES)]
}
