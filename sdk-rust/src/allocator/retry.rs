//! One allocation call, with its retry policy and the classification of its errors.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use dromos_proto::allocation::allocation_service_client::AllocationServiceClient;
use dromos_proto::allocation::{AllocationRequest, AllocationResponse};
use dromos_proto::allocation_errors::{
    CONTENTION_MESSAGE, ERROR_CODE_HEADER, NOTHING_ALLOCATED, NOTHING_ALLOCATED_CODE,
    PLUGIN_FAILED, PLUGIN_FAILED_CODE, UNALLOCATED_MESSAGE,
};
use tokio::time::{self, Instant};
use tonic::metadata::{AsciiMetadataValue, MetadataValue};
use tonic::{Code, Request, Status};

use super::connection::Connection;
use super::error::Error;
use super::options::CallOptions;
use crate::transport::{is_transport_error, is_unsent, iter_sources};

/// Jitter adds up to 100%, so the delays range from 10–20 ms at first to 0.5–1 s.
const RETRY_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();

/// An attempt with a shorter timeout would only turn a definite failure into an unknown outcome.
const MIN_ATTEMPT_TIMEOUT: Duration = Duration::from_millis(100);

/// The client's settings that apply to every call.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// The timeout of a call including its retries, in addition to [`CallOptions::wait`].
    pub timeout: Duration,
    pub is_retry_enabled: bool,
}

/// The state of one call across its attempts, which all use the same retry key.
pub struct AllocationCall<'a> {
    connection: &'a Connection,
    policy: RetryPolicy,
    request: AllocationRequest,
    retry_key: AsciiMetadataValue,
    is_key_generated: bool,
    /// How long the allocator may queue the request, measured from `started_at`.
    wait_timeout: Duration,
    started_at: Instant,
    /// Whether any attempt may have reached the allocator and has an unknown outcome. The result of
    /// a later attempt does not clear it.
    is_outcome_unknown: bool,
}

impl<'a> AllocationCall<'a> {
    pub fn new(
        connection: &'a Connection,
        policy: RetryPolicy,
        request: AllocationRequest,
        options: CallOptions,
    ) -> Result<Self, Error> {
        let is_key_generated = options.retry_key.is_none();
        let retry_key = options.retry_key.unwrap_or_else(generate_retry_key);
        Ok(Self {
            connection,
            policy,
            request,
            retry_key: parse_retry_key(&retry_key)?,
            is_key_generated,
            wait_timeout: options.wait,
            started_at: Instant::now(),
            is_outcome_unknown: false,
        })
    }

    /// Sends attempts until one succeeds, one fails permanently, or the timeout expires.
    pub async fn run(mut self) -> Result<AllocationResponse, Error> {
        let mut delays = RETRY_BACKOFF
            .with_jitter_seed(generate_random_u64())
            .build();
        loop {
            let status = match time::timeout(self.remaining_time(), self.send_attempt()).await {
                Ok(Ok(response)) => return Ok(response),
                Ok(Err(status)) => status,
                Err(_) => Status::deadline_exceeded("no response within the timeout"),
            };
            if status.message() == UNALLOCATED_MESSAGE {
                let reason = get_header(&status, "dromos-reason").map(str::to_owned);
                return Err(Error::NoneAvailable { reason });
            }
            if is_transport_error(&status)
                && let Some(trust_error) = self.connection.last_trust_error()
            {
                let cause = trust_error.to_string();
                self.check_outcome_known(&cause)?;
                return Err(Error::Setup(cause));
            }
            if is_permanent_rejection(&status) {
                self.check_outcome_known(status.message())?;
                return Err(Error::Refused(status));
            }
            let is_rejected = is_transient_rejection(&status);
            if !is_rejected && !is_unsent(&status) {
                self.is_outcome_unknown = true;
            }

            if let Some(delay) = delays.next()
                && self.can_retry_after(delay)
            {
                time::sleep(delay).await;
                continue;
            }
            let cause = describe_root_cause(&status);
            self.check_outcome_known(&cause)?;
            if is_rejected {
                return Err(Error::Unavailable(status));
            }
            return Err(Error::Unreachable(cause));
        }
    }

    async fn send_attempt(&self) -> Result<AllocationResponse, Status> {
        let mut request = Request::new(self.request.clone());
        let headers = request.metadata_mut();
        headers.insert("dromos-retry-key", self.retry_key.clone());
        if self.is_key_generated && !self.is_outcome_unknown {
            // No allocation can exist under this key, so the request need not wait for a leader.
            headers.insert("dromos-key-is-new", MetadataValue::from_static("true"));
        }
        let wait_millis = self
            .wait_timeout
            .saturating_sub(self.started_at.elapsed())
            .as_millis();
        if wait_millis > 0 {
            let value = format!("{wait_millis}ms")
                .parse()
                .expect("an alphanumeric string is a valid header value");
            headers.insert("dromos-wait", value);
        }
        let mut client = AllocationServiceClient::new(self.connection.channel());
        Ok(client.allocate(request).await?.into_inner())
    }

    fn remaining_time(&self) -> Duration {
        let total_timeout = self.policy.timeout.saturating_add(self.wait_timeout);
        total_timeout.saturating_sub(self.started_at.elapsed())
    }

    fn can_retry_after(&self, delay: Duration) -> bool {
        self.policy.is_retry_enabled && self.remaining_time() >= delay + MIN_ATTEMPT_TIMEOUT
    }

    /// Fails with [`Error::InDoubt`] if any attempt has an unknown outcome. `cause` describes the
    /// failure of the last attempt.
    fn check_outcome_known(&self, cause: &str) -> Result<(), Error> {
        if self.is_outcome_unknown {
            return Err(Error::InDoubt {
                retry_key: String::from_utf8_lossy(self.retry_key.as_bytes()).into(),
                cause: cause.to_owned(),
            });
        }
        Ok(())
    }
}

fn parse_retry_key(retry_key: &str) -> Result<AsciiMetadataValue, Error> {
    // HTTP strips leading and trailing spaces from a header value, which would change the key.
    let is_graphic = retry_key.bytes().all(|byte| byte.is_ascii_graphic());
    match retry_key.parse() {
        Ok(header_value) if is_graphic => Ok(header_value),
        _ => Err(Error::Refused(Status::invalid_argument(
            "retry_key must be printable ASCII without spaces",
        ))),
    }
}

/// Whether the allocator rejected the request for a reason that a retry would not change.
fn is_permanent_rejection(status: &Status) -> bool {
    use Code::*;
    if is_transport_error(status) {
        return false;
    }
    // A proxy may respond with any of these codes after it has forwarded the request.
    let is_ambiguous = matches!(
        status.code(),
        Aborted | Cancelled | DeadlineExceeded | Internal | Unavailable | Unknown
    );
    !is_ambiguous
        || has_error_code(status, PLUGIN_FAILED_CODE)
        || status.message().contains(PLUGIN_FAILED)
}

/// Whether the allocator itself reports that it allocated nothing, and that a retry may succeed.
fn is_transient_rejection(status: &Status) -> bool {
    match status.code() {
        Code::Aborted => status.message() == CONTENTION_MESSAGE,
        Code::Unavailable => {
            has_error_code(status, NOTHING_ALLOCATED_CODE)
                || status.message().ends_with(NOTHING_ALLOCATED)
        }
        _ => false,
    }
}

/// Agones and Dromos 0.1 send no error code, so callers fall back to matching the message.
fn has_error_code(status: &Status, error_code: &str) -> bool {
    get_header(status, ERROR_CODE_HEADER) == Some(error_code)
}

fn get_header<'a>(status: &'a Status, name: &str) -> Option<&'a str> {
    status.metadata().get(name)?.to_str().ok()
}

fn describe_root_cause(status: &Status) -> String {
    match iter_sources(status).last() {
        Some(root_cause) => root_cause.to_string(),
        None => status.message().to_owned(),
    }
}

fn generate_retry_key() -> String {
    format!(
        "{:016x}{:016x}",
        generate_random_u64(),
        generate_random_u64()
    )
}

/// Uses the operating system's generator, because an in-process generator would produce the same
/// keys in the parent and the child of a `fork`.
fn generate_random_u64() -> u64 {
    getrandom::u64().expect("the operating system's random number generator failed")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_status(code: Code, error_code: &'static str) -> Status {
        let mut status = Status::new(code, "a message that no client matches");
        status
            .metadata_mut()
            .insert(ERROR_CODE_HEADER, MetadataValue::from_static(error_code));
        status
    }

    #[test]
    fn error_code_classifies_status_regardless_of_message() {
        let nothing_allocated = build_status(Code::Unavailable, NOTHING_ALLOCATED_CODE);
        assert!(is_transient_rejection(&nothing_allocated));
        assert!(!is_permanent_rejection(&nothing_allocated));

        let plugin_failed = build_status(Code::Unknown, PLUGIN_FAILED_CODE);
        assert!(is_permanent_rejection(&plugin_failed));
        assert!(!is_transient_rejection(&plugin_failed));
    }

    #[test]
    fn message_classifies_status_without_error_code() {
        let nothing_allocated = Status::unavailable(format!("overloaded{NOTHING_ALLOCATED}"));
        assert!(is_transient_rejection(&nothing_allocated));

        let plugin_failed = Status::unknown(format!("{PLUGIN_FAILED}: hash mismatch"));
        assert!(is_permanent_rejection(&plugin_failed));
    }

    #[test]
    fn proxy_error_and_unknown_error_code_are_not_rejections() {
        let proxy_error = Status::unavailable("upstream connection reset");
        for status in [proxy_error, build_status(Code::Unavailable, "FutureCode")] {
            assert!(!is_transient_rejection(&status), "{status}");
            assert!(!is_permanent_rejection(&status), "{status}");
        }
    }

    #[test]
    fn retry_delays_double_up_to_one_second() {
        let max_delays_millis = [20, 40, 80, 160, 320, 640, 1000, 1000];
        for seed in 0..100 {
            let delays = RETRY_BACKOFF.with_jitter_seed(seed).build();
            for (delay, max_millis) in delays.zip(max_delays_millis) {
                // backon multiplies in `f32`, so round to whole milliseconds.
                let delay_millis = (delay.as_micros() + 500) / 1000;
                assert!(
                    (max_millis / 2..=max_millis).contains(&delay_millis),
                    "seed {seed}: delay {delay:?}, maximum {max_millis} ms"
                );
            }
        }
    }
}
