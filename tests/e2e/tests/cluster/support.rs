//! Test doubles that several test modules share.

pub mod broken_webhook;
pub mod fake_node;
pub mod webhook_server;
