//! The policy that decides which redirects the HTTP client follows.

use bytes::Bytes;
use http::uri::Scheme;
use http_body_util::Full;
use tower_http::follow_redirect::policy::{Action, Attempt, Policy};

use super::error::RequestError;

const MAX_REDIRECTS: usize = 5;

/// Follows up to [`MAX_REDIRECTS`] redirects that keep the method and do not leave HTTPS.
#[derive(Clone, Default)]
pub struct RedirectPolicy {
    redirect_count: usize,
}

impl Policy<Full<Bytes>, RequestError> for RedirectPolicy {
    fn redirect(&mut self, attempt: &Attempt<'_>) -> Result<Action, RequestError> {
        // 301, 302 and 303 would turn a POST into a GET without the body.
        if attempt.method() != attempt.previous_method() {
            return Ok(Action::Stop);
        }
        let was_https = attempt.previous().scheme() == Some(&Scheme::HTTPS);
        let is_https = attempt.location().scheme() == Some(&Scheme::HTTPS);
        if was_https && !is_https {
            return Err(RequestError::InsecureRedirect);
        }
        self.redirect_count += 1;
        if self.redirect_count > MAX_REDIRECTS {
            return Err(RequestError::TooManyRedirects {
                max_count: MAX_REDIRECTS,
            });
        }
        Ok(Action::Follow)
    }

    fn clone_body(&self, body: &Full<Bytes>) -> Option<Full<Bytes>> {
        Some(body.clone())
    }
}
