//! Counters and lists as a separate object, as in the `agones` crate.

use crate::connection::Connection;

/// The counter and list calls, from [`Sdk::beta`](crate::Sdk::beta). [`Sdk`](crate::Sdk) has the
/// same calls.
#[derive(Clone, Debug)]
pub struct Beta {
    pub(crate) connection: Connection,
}
