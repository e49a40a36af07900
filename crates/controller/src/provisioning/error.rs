//! The errors of provisioning and of the Helm hooks.

use std::fmt::Display;
use std::string::FromUtf8Error;
use std::time::Duration;

use dromos_api::Kind;
use dromos_api::names::FORCE_UNINSTALL_ANNOTATION;
use dromos_core::model::Key;
use dromos_k8s::{Action, ApiError, ApiErrorKind};

use crate::object_names::CONTROLLER_DEPLOYMENT;

/// A failure of provisioning or of a Helm hook.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Certificate(#[from] dromos_server::Error),
    #[error("Secret {name}: {cause}")]
    InvalidSecret {
        name: String,
        cause: dromos_server::Error,
    },
    #[error("Secret {name} contains PEM that is not UTF-8: {cause}")]
    InvalidSecretEncoding { name: String, cause: FromUtf8Error },
    #[error("cannot parse the Deployment {CONTROLLER_DEPLOYMENT}: {0}")]
    InvalidDeployment(serde_json::Error),
    #[error("cannot list {} within the timeout of {timeout:?}", kind.plural)]
    ListTimeout { kind: Kind, timeout: Duration },
    #[error("cannot remove {kind_name} {key}: {cause}")]
    RemovalFailed {
        kind_name: &'static str,
        key: Key,
        cause: ApiErrorKind,
    },
    #[error(
        "not uninstalling: matches are live on {server_count} Allocated or Reserved game servers, \
         such as {}. Wait for them to end, or end them: kubectl annotate -n {system_namespace} \
         deployment/{CONTROLLER_DEPLOYMENT} {FORCE_UNINSTALL_ANNOTATION}=true, and uninstall \
         again. To keep a Helm release, which is now marked as uninstalling, roll it back to its \
         current revision",
        example_keys.join(", ")
    )]
    LiveMatches {
        server_count: usize,
        example_keys: Vec<String>,
        system_namespace: String,
    },
}

impl Error {
    pub(super) fn invalid_secret(name: &str, cause: dromos_server::Error) -> Self {
        Self::InvalidSecret {
            name: name.to_owned(),
            cause,
        }
    }
}

/// Logs that the reconcile of the queue key `subject` failed, and returns the action to retry it.
pub(super) fn log_and_retry(subject: impl Display, error: &Error) -> Action {
    tracing::warn!(%subject, %error, "provisioning failed; retrying");
    Action::RetryWithBackoff
}

/// Whether a creation was rejected because its namespace is terminating.
pub(super) fn is_namespace_terminating(error: &ApiError) -> bool {
    match &error.kind {
        ApiErrorKind::Rejected { message, .. } => message.contains("being terminated"),
        _ => false,
    }
}
