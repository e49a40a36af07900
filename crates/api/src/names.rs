//! Label and annotation keys and other fixed names. Those under `agones.dev` are shared with
//! Agones's users.

/// The version of Dromos.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Retains a GameServer until its Pod is deleted.
pub const FINALIZER: &str = "agones.dev/controller";
/// Found on servers that an old Agones made; removed along with [`FINALIZER`].
pub const LEGACY_FINALIZER: &str = "agones.dev";

/// The name of an object's Fleet.
pub const FLEET_LABEL: &str = "agones.dev/fleet";
/// The name of a server's GameServerSet.
pub const SET_LABEL: &str = "agones.dev/gameserverset";
/// On a Pod: [`GAMESERVER_ROLE`].
pub const ROLE_LABEL: &str = "agones.dev/role";
/// The value of [`ROLE_LABEL`] on the Pod of a GameServer.
pub const GAMESERVER_ROLE: &str = "gameserver";
/// On a Pod: the name of its GameServer.
pub const GAMESERVER_LABEL: &str = "agones.dev/gameserver";
/// On a Pod: `"false"` puts it under the disruption budget.
pub const SAFE_TO_EVICT_LABEL: &str = "agones.dev/safe-to-evict";

/// Put before every label and annotation key that a game sets.
pub const SDK_PREFIX: &str = "agones.dev/sdk-";
/// The version of the controller that created the object.
pub const VERSION_ANNOTATION: &str = "agones.dev/sdk-version";
/// When the server was last allocated, in RFC 3339 with nanoseconds.
pub const LAST_ALLOCATED_ANNOTATION: &str = "agones.dev/last-allocated";
/// When the server entered Error, in RFC 3339.
pub const ERRORED_AT_ANNOTATION: &str = "agones.dev/errored-at";
/// When a server that had never been Ready turned Unhealthy, in RFC 3339. Its set keeps it through
/// a back-off.
pub const UNHEALTHY_BEFORE_READY_ANNOTATION: &str = "agones.dev/unhealthy-before-ready-at";
/// The id of the game's container when the server became Ready.
pub const READY_CONTAINER_ANNOTATION: &str = "agones.dev/ready-container-id";
/// The IP address of a development server, which has no Pod.
pub const DEV_ADDRESS_ANNOTATION: &str = "agones.dev/dev-address";
/// On a Pod: the name of the game's container.
pub const CONTAINER_ANNOTATION: &str = "agones.dev/container";
/// On a Pod: which of each container's ports are Passthrough.
pub const PASSTHROUGH_ANNOTATION: &str = "agones.dev/container-passthrough-port-assignment";
/// On a Pod: whether the cluster autoscaler may evict it.
pub const SAFE_TO_EVICT_ANNOTATION: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// Why the controller put a server in Error or Unhealthy. Unlike an Event, it is never shed.
pub const REASON_ANNOTATION: &str = "dromos/reason";
/// The [`TerminationCode`](crate::TerminationCode) that goes with [`REASON_ANNOTATION`].
pub const REASON_CODE_ANNOTATION: &str = "dromos/reason-code";
/// A server's match epoch. Its prefix is one that every release's admission policy lets a sidecar
/// write.
pub const EPOCH_ANNOTATION: &str = "dromos/sdk-epoch";
/// Marks a server that tests a version which has failed. Allocations pick it last.
pub const TRIAL_ANNOTATION: &str = "dromos/trial";
/// On a GameServerSet or a ControllerRevision: the hash of the Fleet template that it was made
/// from.
pub const TEMPLATE_HASH_ANNOTATION: &str = "dromos/template-hash";
/// `"true"` lets an object be deleted although that ends live matches.
pub const FORCE_DELETE_ANNOTATION: &str = "dromos/force-delete";
/// `"true"` on the controller's Deployment lets the whole install be deleted. Helm passes no values
/// to an uninstall.
pub const FORCE_UNINSTALL_ANNOTATION: &str = "dromos/force-uninstall";

/// The name of the sidecar's container.
pub const SIDECAR_CONTAINER: &str = "agones-gameserver-sidecar";
/// The `source.component` of the Events that a sidecar records.
pub const SIDECAR_EVENT_COMPONENT: &str = "gameserver-sidecar";
/// The names under which a Pod on the host's network declares its sidecar's gRPC, HTTP and health
/// ports.
pub const SIDECAR_PORT_NAMES: [&str; 3] = ["dromos-grpc", "dromos-http", "dromos-health"];
/// The volume of the sidecar's token, which only the sidecar mounts.
pub const TOKEN_VOLUME: &str = "dromos-token";
/// The volume of the sidecar's journal, which only the sidecar mounts.
pub const JOURNAL_VOLUME: &str = "dromos-journal";
/// The `type` of a Pod's own addresses in `status.addresses`.
pub const POD_IP_ADDRESS: &str = "PodIP";
/// The port range of a port that names none.
pub const DEFAULT_PORT_RANGE: &str = "default";
