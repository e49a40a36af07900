//! Access to an error's sources, which the messages of hyper and tonic omit.

use std::error::Error;

/// Yields `error` and then each of its sources, the root cause last.
pub fn iterate_error_chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Joins the messages of `error` and its sources with colons.
pub fn format_error_chain(error: &(dyn Error + 'static)) -> String {
    let messages: Vec<_> = iterate_error_chain(error)
        .map(ToString::to_string)
        .collect();
    messages.join(": ")
}
