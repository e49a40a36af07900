//! Tests of issuing, verifying, reloading and serving with certificates. They need no cluster.

mod fake_secret;
mod harness;
mod issuing;
mod reload;
mod server_verifiers;
mod shutdown;
