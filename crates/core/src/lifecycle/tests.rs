//! Tests of the lifecycle planner, on objects in the form that the API server sends.

mod fixtures;
mod patches;
mod planner;
mod pod_builder;
mod restarts;
mod stored_format;
mod termination;
