//! Converts the SDK's errors to Python exceptions, and validates durations.

use std::time::Duration;

use dromos_sdk::Code;
use dromos_sdk::errors::Error;
use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(dromos.errors, InvalidArgumentError);
import_exception!(dromos.errors, NotConnectedError);
import_exception!(dromos.errors, RpcError);
import_exception!(dromos.errors, TimedOutError);
import_exception!(dromos.errors, UnavailableError);
import_exception!(dromos.errors, UnseenAllocationError);

/// Selects the exception class by the gRPC code of `error`.
pub fn convert_sdk_error(error: Error) -> PyErr {
    let code = error.code();
    let details = match error {
        Error::Rpc(status) => status.message().to_owned(),
        other => other.to_string(),
    };
    let arguments = (details, i32::from(code));
    match code {
        Code::Aborted => UnseenAllocationError::new_err(arguments),
        Code::DeadlineExceeded => TimedOutError::new_err(arguments),
        Code::InvalidArgument => InvalidArgumentError::new_err(arguments),
        Code::Unavailable => UnavailableError::new_err(arguments),
        _ => RpcError::new_err(arguments),
    }
}

pub fn build_not_connected_error() -> PyErr {
    NotConnectedError::new_err("the client is not connected: call connect() first")
}

/// Converts the argument `parameter_name` to a duration. `None` means no limit.
pub fn parse_seconds(parameter_name: &str, seconds: Option<f64>) -> PyResult<Duration> {
    match seconds {
        None => Ok(Duration::MAX),
        Some(seconds) if seconds >= 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        Some(seconds) => Err(PyValueError::new_err(format!(
            "{parameter_name} must be zero or more seconds, not {seconds}"
        ))),
    }
}
