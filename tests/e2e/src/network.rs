//! Network access to an isolated cluster. Each cluster has its own network namespace, with the same
//! addresses as the others. A socket belongs to the namespace of the thread that created it.

use std::fs::File;
use std::path::Path;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A runtime on a thread inside one cluster's network. Its tasks end when this is dropped.
pub(crate) struct Network {
    namespace: Option<File>,
    pub runtime: Handle,
    _stop_sender: oneshot::Sender<()>,
}

impl Network {
    /// Starts the runtime in the network of the cluster in `state_directory`, or in the caller's
    /// network if that is `None`.
    pub fn new(state_directory: Option<&Path>) -> Self {
        let namespace = state_directory.map(|directory| {
            let file = std::fs::read_to_string(directory.join("pid"))
                .and_then(|pid| File::open(format!("/proc/{}/ns/net", pid.trim())));
            file.unwrap_or_else(|error| {
                panic!("no cluster runs in {}: {error}", directory.display())
            })
        });
        let thread_namespace = namespace.as_ref().map(|file| {
            file.try_clone()
                .expect("cannot duplicate the file descriptor")
        });
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("cannot build the runtime");
        let handle = runtime.handle().clone();
        let (stop_sender, stop_receiver) = oneshot::channel();
        std::thread::spawn(move || {
            if let Some(namespace) = &thread_namespace {
                enter_network_namespace(namespace);
            }
            runtime.block_on(stop_receiver).ok();
        });
        Self {
            namespace,
            runtime: handle,
            _stop_sender: stop_sender,
        }
    }

    /// Moves the calling thread into the cluster's network namespace, if it has one.
    pub fn enter(&self) {
        if let Some(namespace) = &self.namespace {
            enter_network_namespace(namespace);
        }
    }
}

#[cfg(target_os = "linux")]
fn enter_network_namespace(namespace: &File) {
    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
    use std::os::fd::AsFd;
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))
        .expect("cannot enter the cluster's network namespace, which requires root");
}

#[cfg(not(target_os = "linux"))]
fn enter_network_namespace(_: &File) {
    panic!("an isolated cluster requires Linux");
}
