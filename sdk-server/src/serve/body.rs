//! Reads request bodies within a memory budget that all connections share.

use std::fmt::Display;

use bytes::Bytes;
use dromos_proto::body::{BodyBudget, BodyError};
use hyper::body::Incoming;
use tonic::Status;

use crate::limits::{MAX_INCOMPLETE_BODY_BYTES, MAX_MESSAGE_BYTES};

/// A parser's error message may quote the whole body.
const MAX_CAUSE_BYTES: usize = 500;

static BODY_BUDGET: BodyBudget = BodyBudget::new(MAX_MESSAGE_BYTES, MAX_INCOMPLETE_BODY_BYTES);

pub async fn read_body(body: Incoming) -> Result<Bytes, Status> {
    match BODY_BUDGET.read(body).await {
        Ok(body) => Ok(body.bytes),
        Err(BodyError::TooLarge) => Err(Status::invalid_argument(format!(
            "the body may not be longer than {MAX_MESSAGE_BYTES} bytes"
        ))),
        Err(BodyError::BudgetExhausted) => Err(Status::resource_exhausted(
            "too many large requests are arriving at once; try again later",
        )),
        Err(BodyError::Transport(cause)) => Err(build_body_error(cause)),
    }
}

/// InvalidArgument, for a body that cannot be received or parsed because of `cause`.
pub fn build_body_error(cause: impl Display) -> Status {
    let mut cause = cause.to_string();
    cause.truncate(cause.floor_char_boundary(MAX_CAUSE_BYTES));
    Status::invalid_argument(format!("cannot read the body: {cause}"))
}
