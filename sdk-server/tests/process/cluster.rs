//! Cluster mode, against a scripted API server.

mod epoch;
mod faults;
mod health;
mod isolation;
mod journal;
mod metadata;
mod ordering;
mod overflow;
mod resource_version;
mod rollback;
mod states;
mod termination;
