//! The client of the allocator service.

mod request;
mod response;

use std::path::PathBuf;
use std::sync::Mutex;

use dromos_sdk::Code;
use dromos_sdk::allocator::{self, CallOptions, Error, Identity, Options, Pem, Tls};
use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use self::request::Request;
use self::response::Response;
use crate::call::Call;
use crate::errors::{UnavailableError, convert_sdk_error, parse_seconds};
use crate::process::{ProcessBound, RuntimeKind, lock_ignoring_poison};

import_exception!(dromos.errors, AllocationInDoubtError);
import_exception!(dromos.errors, NoneAvailableError);
import_exception!(dromos.errors, SetupError);

#[pyclass(frozen, module = "dromos._native")]
pub struct Allocator {
    options: Options,
    // Locked only with the GIL held, and never across Python code.
    client: Mutex<Option<ProcessBound<allocator::Allocator>>>,
}

#[derive(FromPyObject)]
struct TlsOptions {
    #[pyo3(from_py_with = extract_pem)]
    ca: Option<Pem>,
    #[pyo3(from_py_with = extract_pem)]
    certificate: Option<Pem>,
    #[pyo3(from_py_with = extract_pem)]
    key: Option<Pem>,
    server_name: Option<String>,
}

/// Accepts PEM content as `bytes`, a path, or `None`.
fn extract_pem(source: &Bound<'_, PyAny>) -> PyResult<Option<Pem>> {
    match source.cast::<PyBytes>() {
        Ok(text) => Ok(Some(Pem::Text(text.as_bytes().to_vec()))),
        Err(_) => Ok(source.extract::<Option<PathBuf>>()?.map(Pem::File)),
    }
}

impl TryFrom<TlsOptions> for Tls {
    type Error = PyErr;

    fn try_from(options: TlsOptions) -> PyResult<Self> {
        let identity = match (options.certificate, options.key) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) => None,
            _ => {
                return Err(PyValueError::new_err(
                    "specify both certificate and key, or neither",
                ));
            }
        };
        let ca = options
            .ca
            .ok_or_else(|| PyValueError::new_err("ca is required"))?;
        Ok(Self {
            ca,
            identity,
            server_name: options.server_name,
        })
    }
}

impl Allocator {
    /// Creates a new client on first use, after `close`, and in a forked child.
    fn get_or_create_client(&self, py: Python<'_>) -> PyResult<allocator::Allocator> {
        let mut slot = lock_ignoring_poison(&self.client);
        if let Some(client) = slot.as_ref().and_then(ProcessBound::get) {
            return Ok(client.clone());
        }
        let _context = RuntimeKind::Background.get_runtime(py)?.enter();
        let client =
            allocator::Allocator::new(self.options.clone()).map_err(convert_allocator_error)?;
        *slot = Some(ProcessBound::new(client.clone()));
        Ok(client)
    }
}

#[pymethods]
impl Allocator {
    #[new]
    fn new(
        py: Python<'_>,
        endpoint: String,
        tls: Option<TlsOptions>,
        timeout: f64,
        retry: bool,
    ) -> PyResult<Self> {
        let tls = tls.map(Tls::try_from).transpose()?;
        let timeout = parse_seconds("timeout", Some(timeout))?;
        let allocator = Self {
            options: Options {
                endpoint,
                tls,
                timeout,
                retry,
            },
            client: Mutex::default(),
        };
        allocator.get_or_create_client(py)?;
        Ok(allocator)
    }

    fn allocate(
        &self,
        py: Python<'_>,
        request: Request,
        retry_key: Option<String>,
        wait: f64,
    ) -> PyResult<Call> {
        let client = self.get_or_create_client(py)?;
        let request = request.try_into()?;
        let options = CallOptions {
            retry_key,
            wait: parse_seconds("wait", Some(wait))?,
        };
        let future = async move {
            let result = client.allocate_with(request, options).await;
            result.map(Response::from).map_err(convert_allocator_error)
        };
        Ok(Call::new(RuntimeKind::Background.get_runtime(py)?, future))
    }

    fn close(&self) {
        lock_ignoring_poison(&self.client).take();
    }
}

fn convert_allocator_error(error: Error) -> PyErr {
    let details = error.to_string();
    match error {
        Error::NoneAvailable { reason } => {
            NoneAvailableError::new_err((details, Code::ResourceExhausted as i32, reason))
        }
        Error::InDoubt { retry_key, .. } => {
            AllocationInDoubtError::new_err((details, Code::DeadlineExceeded as i32, retry_key))
        }
        Error::Refused(status) => convert_sdk_error(status.into()),
        Error::Unavailable(status) => {
            UnavailableError::new_err((status.message().to_owned(), status.code() as i32))
        }
        Error::Setup(_) => SetupError::new_err(details),
        _ => UnavailableError::new_err((details, Code::Unavailable as i32)),
    }
}
