//! Errors from the configuration of an HTTP client and from its requests.

use std::error::Error;
use std::time::Duration;

pub type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("caBundle: {}", format_chain(&**.0))]
    InvalidCaBundle(BoxError),
    #[error("configuring TLS: {0}")]
    TlsConfig(rustls::Error),
    #[error("{0}")]
    InvalidEndpoint(BoxError),
    /// Has only the URL's host and path: its password or query may be secret, and this text goes
    /// into Events.
    #[error("calling {host}{path}: {cause}")]
    Request {
        host: String,
        path: String,
        cause: RequestError,
    },
}

/// The reason for which a request, or one of its redirects, failed.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// The caller's `check_uri` returned this error.
    #[error("{}", format_chain(&**.0))]
    UriRejected(BoxError),
    #[error("{}", format_chain(&**.0))]
    Transport(BoxError),
    #[error("bad status code {0} from the server")]
    UnexpectedStatus(u16),
    #[error("the reply is over {max_bytes} bytes")]
    ResponseTooLarge { max_bytes: usize },
    #[error("more than {max_count} redirects")]
    TooManyRedirects { max_count: usize },
    #[error("the redirect leaves https")]
    InsecureRedirect,
}

/// Joins the messages of `error` and its sources. hyper's own message omits the cause.
fn format_chain(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", format_chain(source)),
        None => error.to_string(),
    }
}
