//! Tests of the `sdk-server` process, in local mode and against a scripted API server.
#![cfg(unix)]

mod agones;
mod backpressure;
mod cluster;
mod flags;
mod fuzz;
mod grpc;
mod limits;
mod local;
mod rest;
mod stable_service;
mod support;
mod watch;
