//! The HTTP headers, or gRPC metadata keys, that Dromos adds to Agones's protocol.

/// In a request: its idempotency key.
pub const RETRY_KEY: &str = "dromos-retry-key";
/// In a request: `true` if the retry key has never been sent before.
pub const KEY_IS_NEW: &str = "dromos-key-is-new";
/// In a request: how long it may wait for a matching server.
pub const WAIT: &str = "dromos-wait";
/// In a response: why no server matched.
pub const REASON: &str = "dromos-reason";
