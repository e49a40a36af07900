//! The names of the Secrets that provisioning writes, in addition to `dromos_server::secrets`.

use dromos_server::secrets;

/// The CA that signs the allocator's serving certificate, with its private key.
pub const ALLOCATOR_CA: &str = "dromos-allocator-ca";
/// The certificate of that CA without the key, for clients to trust.
pub const ALLOCATOR_PUBLIC_CA: &str = "allocator-tls-ca";
/// The generated client certificate.
pub const ALLOCATOR_CLIENT: &str = "dromos-allocator-client";
/// The copies of the generated client certificate in game namespaces.
pub const ALLOCATOR_CLIENT_COPY: &str = "allocator-client.default";

pub const ALLOCATOR_SERVER_SECRETS: [&str; 3] =
    [secrets::ALLOCATOR, ALLOCATOR_CA, ALLOCATOR_PUBLIC_CA];
pub const ALLOCATOR_CLIENT_SECRETS: [&str; 2] = [secrets::ALLOCATOR_CLIENT_CA, ALLOCATOR_CLIENT];

/// Lists every Secret that provisioning writes in the system namespace.
pub fn list_system_secrets() -> impl Iterator<Item = &'static str> {
    [secrets::WEBHOOK, secrets::CHANNEL]
        .into_iter()
        .chain(ALLOCATOR_SERVER_SECRETS)
        .chain(ALLOCATOR_CLIENT_SECRETS)
}
