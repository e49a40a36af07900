//! Keeps allocations from growing a server past the size at which it can still be shut down and
//! deleted.

use dromos_api::allocation::AllocationSpec;
use dromos_api::metadata::count_annotation_bytes;
use dromos_api::reserved::is_record_key;
use dromos_api::size::{MAX_SERVER_BYTES, MAX_USER_ANNOTATION_BYTES, count_json_bytes};

use super::mutation::{apply_spec, compute_max_growth};
use crate::model::Server;

#[derive(Debug, thiserror::Error)]
pub enum SizeError {
    #[error(
        "metadata and lists would grow GameServer {name} to {bytes} bytes, past the limit of \
         {MAX_SERVER_BYTES}"
    )]
    Server { name: String, bytes: usize },
    #[error(
        "metadata.annotations would grow the annotations of GameServer {name} to {bytes} bytes, \
         past the limit of {MAX_USER_ANNOTATION_BYTES}"
    )]
    Annotations { name: String, bytes: usize },
}

/// Checks `spec` against `projected`, which is `stored` after the requests that precede `spec`.
/// A request that does not grow the server passes, even if the server is past a limit.
pub fn check_size(
    spec: &AllocationSpec,
    stored: &Server,
    projected: &Server,
) -> Result<(), SizeError> {
    let max_growth = compute_max_growth(spec);
    if max_growth == 0 {
        return Ok(());
    }
    let mut is_upper_bound_within_limits = projected.encoded_bytes + max_growth <= MAX_SERVER_BYTES;
    if !spec.metadata.annotations.is_empty() {
        let max_annotation_bytes = count_annotation_bytes(&projected.meta.annotations)
            + count_record_bytes(stored)
            + max_growth;
        is_upper_bound_within_limits &= max_annotation_bytes <= MAX_USER_ANNOTATION_BYTES;
    }
    if is_upper_bound_within_limits {
        return Ok(());
    }
    let mut updated = projected.clone();
    apply_spec(spec, &mut updated);
    check_updated_size(stored, projected, &updated)
}

/// Like [`check_size`], for a server `updated` that was already computed from `projected`.
pub fn check_updated_size(
    stored: &Server,
    projected: &Server,
    updated: &Server,
) -> Result<(), SizeError> {
    // Records are counted in `stored`, since only some projections include the next write's.
    let user_annotation_bytes = count_user_annotation_bytes(updated);
    let annotation_bytes = count_record_bytes(stored) + user_annotation_bytes;
    if annotation_bytes > MAX_USER_ANNOTATION_BYTES
        && user_annotation_bytes > count_user_annotation_bytes(projected)
    {
        return Err(SizeError::Annotations {
            name: stored.meta.key.name.to_string(),
            bytes: annotation_bytes,
        });
    }

    let user_json_bytes = count_user_json_bytes(updated);
    let server_bytes =
        (stored.encoded_bytes + user_json_bytes).saturating_sub(count_user_json_bytes(stored));
    if server_bytes > MAX_SERVER_BYTES && user_json_bytes > count_user_json_bytes(projected) {
        return Err(SizeError::Server {
            name: stored.meta.key.name.to_string(),
            bytes: server_bytes,
        });
    }
    Ok(())
}

fn count_record_bytes(server: &Server) -> usize {
    count_matching_annotation_bytes(server, is_record_key)
}

fn count_user_annotation_bytes(server: &Server) -> usize {
    count_matching_annotation_bytes(server, |key| !is_record_key(key))
}

/// Sums the lengths of keys and values, as the API server does for its limit on annotations.
fn count_matching_annotation_bytes(server: &Server, is_counted: impl Fn(&str) -> bool) -> usize {
    let annotations = server.meta.annotations.iter();
    annotations
        .filter(|(key, _)| is_counted(key))
        .map(|(key, value)| key.len() + value.len())
        .sum()
}

/// Returns the JSON size of the parts of `server` that a request can grow without bound.
fn count_user_json_bytes(server: &Server) -> usize {
    let annotations = server.meta.annotations.iter();
    let user_annotations: Vec<_> = annotations.filter(|(key, _)| !is_record_key(key)).collect();
    count_json_bytes(&(&server.meta.labels, user_annotations, &server.status.lists))
}
