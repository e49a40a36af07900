//! The GameServer: one game process, its Pod and its ports.

mod defaults;
mod limits;
mod ports;
mod spec;
mod status;
mod validation;

pub use ports::{Port, PortPolicy, Protocol};
use serde_json::json;
pub use spec::{
    Eviction, EvictionSafety, GameServerSpec, Health, LogLevel, PlayersSpec, Scheduling, SdkServer,
};
pub use status::{Address, GameServerStatus, StatusPort};

use crate::crd::{self, Definition, build_column};
use crate::{Admit, FieldErrors, Kind, Resource, Settings};

/// A whole GameServer.
pub type GameServer = Resource<GameServerSpec, GameServerStatus>;

impl Admit for GameServer {
    fn defaults(&self, old: Option<&Self>, _: &Settings) -> serde_json::Value {
        let mut server = self.clone();
        match old {
            None => server.apply_defaults(),
            Some(old) => server.apply_update_defaults(old),
        }
        let metadata = json!({
            "annotations": server.metadata.annotations,
            "finalizers": server.metadata.finalizers,
        });
        let mut status = json!(server.status);
        // A `Time` is written in whole seconds, which would shorten the reservation that the object
        // has.
        if let Some(reserved_until) = &server.status.reserved_until {
            status["reservedUntil"] = json!(reserved_until.0);
        }
        json!({"metadata": metadata, "spec": server.spec, "status": status})
    }

    fn validate(&self, old: Option<&Self>, settings: &Settings) -> FieldErrors {
        validation::validate(self, old, settings)
    }
}

pub(crate) fn build_definition() -> Definition {
    Definition {
        kind: Kind::GAME_SERVER,
        short_names: &["gs"],
        description: "One dedicated game server: its Pod, its ports and its state.",
        spec: crd::generate_schema::<GameServerSpec>(),
        status: Some(crd::generate_schema::<GameServerStatus>()),
        version: json!({
            // A disruption budget only counts Pods whose owner can be scaled.
            "subresources": {"scale": {
                "specReplicasPath": ".spec.immutableReplicas",
                "statusReplicasPath": ".status.immutableReplicas",
            }},
            "selectableFields": [{"jsonPath": ".status.state"}, {"jsonPath": ".status.nodeName"}],
            "additionalPrinterColumns": [
                build_column("State", "string", ".status.state"),
                build_column("Address", "string", ".status.address"),
                build_column("Port", "string", ".status.ports[0].port"),
                build_column("Node", "string", ".status.nodeName"),
                build_column("Age", "date", ".metadata.creationTimestamp"),
            ],
        }),
    }
}

fn is_zero(number: &i32) -> bool {
    *number == 0
}
