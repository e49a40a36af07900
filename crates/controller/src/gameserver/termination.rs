//! Moves a server to a final state, even if the object is at its size limit.

use dromos_api::patch::{ListsPatch, MetadataPatch, PlayersPatch};
use dromos_core::lifecycle::{Termination, build_termination_patch};
use dromos_core::model::Server;
use dromos_k8s::{ApiError, ControllerContext};
use jiff::Timestamp;

use super::events::report_termination;

const HTTP_CONTENT_TOO_LARGE: u16 = 413;

/// Writes `termination` to `server`, and records an Event. If the API server rejects the patch, it
/// is retried up to twice, in forms that leave a smaller object.
pub async fn terminate_server(
    context: &ControllerContext,
    server: &Server,
    termination: &Termination,
) -> Result<(), ApiError> {
    let mut patch = build_termination_patch(server, termination, Timestamp::now());
    let mut result = context.servers.patch(&server.meta, patch.clone()).await;

    if get_rejection_code(&result) == Some(HTTP_CONTENT_TOO_LARGE) {
        let status = patch.status_mut();
        status.lists = ListsPatch::RemoveAll;
        status.players = Some(Some(PlayersPatch {
            ids: Some(None),
            ..PlayersPatch::default()
        }));
        result = context.servers.patch(&server.meta, patch.clone()).await;
    }

    // The annotations are at their size limit, or the spec fills the object. Neither may prevent
    // the termination.
    if let Some(code) = get_rejection_code(&result) {
        patch.metadata = MetadataPatch::default();
        if code == HTTP_CONTENT_TOO_LARGE {
            let status = patch.status_mut();
            status.players = Some(None);
            status.addresses = Some(None);
        }
        result = context.servers.patch(&server.meta, patch).await;
    }

    result?;
    report_termination(&context.events, server, termination);
    Ok(())
}

fn get_rejection_code<T>(result: &Result<T, ApiError>) -> Option<u16> {
    result.as_ref().err()?.rejection_code()
}
