//! Why the controller ended a GameServer, as a code that programs read.

use serde::{Deserialize, Serialize};

use crate::{Map, names};

/// The value of [`names::REASON_CODE_ANNOTATION`].
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
pub enum TerminationCode {
    /// The game's container exited.
    GameExited,
    /// The game's container restarted after Ready.
    GameRestarted,
    /// The Pod was deleted.
    PodDeleted,
    /// The Pod entered the phase Failed.
    PodFailed,
    /// The Pod entered the phase Succeeded.
    PodFinished,
    /// The API server rejected the Pod.
    PodRejected,
    /// Host ports could not be assigned.
    PortsUnavailable,
    /// The node no longer has the server's address.
    AddressLost,
    /// The sidecar's ServiceAccount token is no longer valid.
    TokenRevoked,
    /// The spec or the status does not parse.
    Unreadable,
}

impl TerminationCode {
    /// Reads the code from a server's `annotations`. A server that its game or its sidecar ended
    /// has none.
    pub fn from_annotations(annotations: &Map) -> Option<Self> {
        let text = annotations.get(names::REASON_CODE_ANNOTATION)?;
        text.parse().ok()
    }

    /// Returns the text that is stored in [`names::REASON_CODE_ANNOTATION`].
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the cause lies in the cluster, and so says nothing about the game's version.
    pub fn is_external(self) -> bool {
        matches!(
            self,
            Self::PodDeleted
                | Self::PodFailed
                | Self::AddressLost
                | Self::TokenRevoked
                | Self::Unreadable
        )
    }
}
