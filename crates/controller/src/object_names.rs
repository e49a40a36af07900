//! The names of objects that the Helm chart creates, and that several modules read.

/// The controller's Deployment, in the system namespace.
pub const CONTROLLER_DEPLOYMENT: &str = "agones-controller";
/// The CustomResourceDefinition of GameServers.
pub const GAME_SERVER_CRD: &str = "gameservers.agones.dev";
