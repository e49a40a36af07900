//! Tests of the allocation picker, on a fake API server whose writes succeed.

mod batching;
mod eligibility;
mod fairness;
mod harness;
mod ordering;
mod plugins;
mod retry_keys;
mod size;
