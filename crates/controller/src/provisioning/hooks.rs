//! The Jobs that Helm runs before it changes a release.

mod certificate_check;
mod controller_deployment;
mod listing;
mod removal;
mod take_over;
mod uninstall;

pub use take_over::take_over;
pub use uninstall::{UninstallArgs, uninstall};
