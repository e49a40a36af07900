//! A rate-limited log of rejected client certificates.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use tokio::time::Instant;

use crate::compatibility::{describe_rejection, format_subject};

/// Each certificate is logged at most once per interval, so that a retrying client cannot use
/// up the limit.
const LOG_INTERVAL: Duration = Duration::from_secs(60);
const MAX_LINES_PER_INTERVAL: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct RejectionLog(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// The certificates that were logged in the last `LOG_INTERVAL`. `None` represents the clients
    /// that sent no certificate.
    logged_certificates: Vec<(Instant, Option<CertificateDer<'static>>)>,
    /// The number of rejections that were suppressed since the last log line.
    suppressed_count: u64,
}

impl RejectionLog {
    /// Logs that the client at `address` was not authenticated. `leaf` is its certificate, if it
    /// sent one.
    pub(crate) fn log_rejection(
        &self,
        address: SocketAddr,
        leaf: Option<&CertificateDer<'static>>,
        error: &rustls::Error,
    ) {
        let mut state = self.0.lock().expect("the mutex is not poisoned");
        state
            .logged_certificates
            .retain(|(logged_at, _)| logged_at.elapsed() < LOG_INTERVAL);
        let is_repeated = state
            .logged_certificates
            .iter()
            .any(|(_, logged_leaf)| logged_leaf.as_ref() == leaf);
        if is_repeated || state.logged_certificates.len() >= MAX_LINES_PER_INTERVAL {
            state.suppressed_count += 1;
            return;
        }
        state
            .logged_certificates
            .push((Instant::now(), leaf.cloned()));
        let suppressed_count = std::mem::take(&mut state.suppressed_count);
        drop(state);

        let subject = leaf.map(format_subject);
        let cause = match leaf {
            Some(leaf) => describe_rejection(leaf, error),
            None => "the client sent no certificate, or has none with a supported key".into(),
        };
        tracing::warn!(
            %address,
            subject,
            cause,
            suppressed_count,
            "a client certificate was rejected"
        );
    }
}
