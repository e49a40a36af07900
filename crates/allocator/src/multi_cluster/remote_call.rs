//! One gRPC call to another cluster, which may run Dromos or Agones, and the classification of its
//! errors.

use dromos_api::allocation::{AllocationStatus, Reason};
use dromos_core::allocation::{AllocationError, AllocationResult, Request};
use dromos_proto::allocation::allocation_service_client::AllocationServiceClient;
use dromos_proto::allocation_errors::{
    ERROR_CODE_HEADER, NOTHING_ALLOCATED, NOTHING_ALLOCATED_CODE, PLUGIN_FAILED,
    PLUGIN_FAILED_CODE, UNALLOCATED_MESSAGE,
};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

use super::connection::Connection;
use crate::error_chain::iterate_error_chain;
use crate::messages::{decode_response, encode_request, headers};

/// `endpoint` is the source in the returned status, and the prefix of error messages.
pub async fn call_allocate(
    connection: Connection,
    endpoint: &str,
    request: &Request,
) -> AllocationResult {
    let mut grpc_request = tonic::Request::new(encode_request(&request.namespace, &request.spec));
    let metadata = grpc_request.metadata_mut();
    if let Some(retry_key) = &request.retry_key {
        insert_header(metadata, headers::RETRY_KEY, retry_key);
    }
    if request.is_retry_key_new {
        insert_header(metadata, headers::KEY_IS_NEW, "true");
    }
    if !request.wait_timeout.is_zero() {
        let wait_timeout = format!("{}ms", request.wait_timeout.as_millis());
        insert_header(metadata, headers::WAIT, &wait_timeout);
    }
    let mut client = AllocationServiceClient::with_origin(connection.client, connection.origin);
    match client.allocate(grpc_request).await {
        Ok(response) => Ok(decode_response(response.into_inner(), endpoint)),
        Err(status) => classify_status(&status, endpoint),
    }
}

/// Returns the root cause if `status` comes from the transport, and `None` if the server sent it.
pub fn find_transport_error(status: &Status) -> Option<String> {
    let root_cause = iterate_error_chain(status).skip(1).last()?;
    Some(root_cause.to_string())
}

fn insert_header(metadata: &mut MetadataMap, name: &'static str, value: &str) {
    if let Ok(value) = value.parse() {
        metadata.insert(name, value);
    }
}

fn get_header<'a>(status: &'a Status, name: &str) -> Option<&'a str> {
    status.metadata().get(name)?.to_str().ok()
}

/// Whether the connection failed before the request was sent.
fn is_connect_error(status: &Status) -> bool {
    iterate_error_chain(status)
        .filter_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>())
        .any(|error| error.is_connect())
}

/// Classifies `status` by [`ERROR_CODE_HEADER`], or else by its code and message, since Agones and
/// earlier releases do not send that header.
fn classify_status(status: &Status, endpoint: &str) -> AllocationResult {
    let format_cause = |cause: &str| format!("{endpoint}: {cause}");
    if let Some(cause) = find_transport_error(status) {
        return Err(if is_connect_error(status) {
            AllocationError::Unavailable(format_cause(&cause))
        } else {
            AllocationError::Indeterminate(format_cause(&cause))
        });
    }

    let message = status.message();
    let unavailable_cause = message.strip_suffix(NOTHING_ALLOCATED);
    let plugin_cause = message
        .split_once(PLUGIN_FAILED)
        .map(|(_, cause)| cause.trim_prefix(": "));
    match get_header(status, ERROR_CODE_HEADER) {
        Some(NOTHING_ALLOCATED_CODE) => {
            let cause = format_cause(unavailable_cause.unwrap_or(message));
            return Err(AllocationError::Unavailable(cause));
        }
        Some(PLUGIN_FAILED_CODE) => {
            let cause = format_cause(plugin_cause.unwrap_or(message));
            return Err(AllocationError::Plugin(cause));
        }
        _ => {}
    }

    if status.code() == Code::ResourceExhausted || message == UNALLOCATED_MESSAGE {
        let reason_name = get_header(status, headers::REASON);
        let mut reasons = Reason::ALL.into_iter();
        let reason = reasons.find(|reason| Some(reason.as_str()) == reason_name);
        return Ok(AllocationStatus::unallocated(reason));
    }
    if let Some(cause) = plugin_cause {
        return Err(AllocationError::Plugin(format_cause(cause)));
    }
    // A proxy sends Unavailable without the suffix, even for a call that it has forwarded.
    if status.code() == Code::Unavailable
        && let Some(cause) = unavailable_cause
    {
        return Err(AllocationError::Unavailable(format_cause(cause)));
    }
    match status.code() {
        Code::Aborted => Ok(AllocationStatus::contention()),
        Code::InvalidArgument => Err(AllocationError::Invalid(format_cause(message))),
        Code::FailedPrecondition
        | Code::Unauthenticated
        | Code::PermissionDenied
        | Code::Unimplemented => Err(AllocationError::Rejected(format_cause(message))),
        _ => Err(AllocationError::Indeterminate(format_cause(message))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::encode_error;

    fn classify(status: Status) -> AllocationResult {
        classify_status(&status, "eu")
    }

    #[test]
    fn status_without_error_code_is_classified_by_message() {
        let unavailable_message = AllocationError::Unavailable("busy".into()).to_string();
        assert_eq!(
            classify(Status::unavailable(unavailable_message)),
            Err(AllocationError::Unavailable("eu: busy".into()))
        );
        let plugin_message = AllocationError::Plugin("trap".into()).to_string();
        assert_eq!(
            classify(Status::unknown(plugin_message)),
            Err(AllocationError::Plugin("eu: trap".into()))
        );
        assert_eq!(
            classify(Status::unavailable("reset")),
            Err(AllocationError::Indeterminate("eu: reset".into()))
        );
        assert_eq!(
            classify(Status::unavailable(UNALLOCATED_MESSAGE)),
            Ok(AllocationStatus::unallocated(None))
        );
    }

    #[test]
    fn error_code_takes_precedence_over_message() {
        for create_error in [AllocationError::Unavailable, AllocationError::Plugin] {
            let expected = Err(create_error("eu: cause".into()));
            let status = encode_error(&create_error("cause".into()));
            assert_eq!(classify(status.clone()), expected);

            let reworded = Status::with_metadata(status.code(), "cause", status.metadata().clone());
            assert_eq!(classify(reworded), expected);
        }
    }
}
