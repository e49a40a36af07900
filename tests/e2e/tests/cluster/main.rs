//! End-to-end tests that share one cluster with the chart installed. Each test has its own
//! namespace.

mod allocation;
mod autoscaler;
mod cli;
mod clients;
mod examples;
mod fleet;
mod gameserver;
mod guard;
mod monitoring;
mod rbac;
mod sidecar;
mod support;
