//! Maps the write buffer's errors to gRPC status codes.

use jiff::Timestamp;
use tonic::Status;

use crate::writes::{AcceptError, Mutation, WriteBuffer, WriteError};

impl From<AcceptError> for Status {
    fn from(error: AcceptError) -> Self {
        match error {
            AcceptError::QueueFull => Self::resource_exhausted(error.to_string()),
            AcceptError::TooLarge { .. } => Self::invalid_argument(error.to_string()),
        }
    }
}

impl From<WriteError> for Status {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::AllocatedAfterCall | WriteError::AllocationOrderUnknown => {
                Self::aborted(error.to_string())
            }
            _ => Self::failed_precondition(error.to_string()),
        }
    }
}

/// Queues a `mutation` whose caller does not wait for the result.
pub fn accept_mutation(buffer: &mut WriteBuffer, mutation: Mutation) -> Result<(), Status> {
    Ok(buffer.accept(mutation, Timestamp::now())?)
}
