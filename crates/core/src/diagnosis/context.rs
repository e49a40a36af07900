//! The fetched objects from which a diagnosis is computed.

use dromos_api::autoscaler::AutoscalerStatus;
use dromos_api::{HasKind, Kind};
use serde::Deserialize;

use super::event::Event;
use super::pod_details::PodDetails;
use crate::model::{Node, Object, Server};
use crate::summary::FleetOverview;

/// The result of reading a server's Pod.
pub enum PodLookup {
    /// The Pod exists.
    Found(Box<PodDetails>),
    /// The Pod does not exist.
    NotFound,
    /// The request failed, so the Pod may or may not exist.
    Failed,
}

/// A server and the objects that relate to it.
pub struct ServerContext {
    pub(super) server: Server,
    pub(super) pod: PodLookup,
    pub(super) node: Option<Node>,
    /// About the server and its Pod, oldest first.
    pub(super) events: Vec<Event>,
}

impl ServerContext {
    /// `events` are about any objects with the server's name, oldest first.
    pub fn new(server: Server, pod: PodLookup, node: Option<Node>, mut events: Vec<Event>) -> Self {
        let pod_uid = match &pod {
            PodLookup::Found(pod) => Some(&pod.metadata.uid),
            PodLookup::NotFound | PodLookup::Failed => None,
        };
        // An earlier server of the same name may have left Events.
        events.retain(|event| {
            let uid = &event.involved_object.uid;
            *uid == server.meta.uid || Some(uid) == pod_uid
        });
        Self {
            server,
            pod,
            node,
            events,
        }
    }

    pub(super) fn find_last_warning(&self, kind: Kind) -> Option<&Event> {
        self.events
            .iter()
            .rfind(|event| event.is_warning() && event.is_about(kind))
    }
}

/// A FleetAutoscaler without its policy. It parses even if the policy does not.
pub type AutoscalerOverview = Object<ScaleTarget, AutoscalerStatus>;

/// The only field of a FleetAutoscaler's spec that an [`AutoscalerOverview`] has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScaleTarget {
    pub(super) fleet_name: String,
}

impl HasKind for ScaleTarget {
    const KIND: Kind = Kind::AUTOSCALER;
}

/// A Fleet and the objects that relate to it.
pub struct FleetContext {
    /// The Fleet to diagnose.
    pub fleet: FleetOverview,
    /// All servers of the Fleet.
    pub servers: Vec<Server>,
    /// All autoscalers in the Fleet's namespace.
    pub autoscalers: Vec<AutoscalerOverview>,
    /// All nodes of the cluster.
    pub nodes: Vec<Node>,
    /// About any objects with the Fleet's name, oldest first.
    pub events: Vec<Event>,
}
