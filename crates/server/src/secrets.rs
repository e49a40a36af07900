//! Names of the Secrets in the system namespace. The controller writes them, and the services
//! watch them.

/// The serving certificate of the webhooks and the aggregated API.
pub const WEBHOOK: &str = "dromos-webhook-tls";
/// The certificate of both ends of the allocation RPC. `ca.crt` contains the CAs that they trust.
pub const CHANNEL: &str = "dromos-allocation-channel";
/// The DNS name in the certificate of [`CHANNEL`].
pub const CHANNEL_HOST: &str = "agones-controller-allocation";
/// The serving certificate of the allocator service.
pub const ALLOCATOR: &str = "allocator-tls";
/// The client certificates and CAs that the allocator service trusts.
pub const ALLOCATOR_CLIENT_CA: &str = "allocator-client-ca";
