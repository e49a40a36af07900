//! Assigns host ports before a Pod has a node.
//!
//! A server gets the ports that the fewest other servers use, so a number is assigned an nth time
//! only when every number of its range has been assigned n - 1 times. The scheduler then keeps
//! users of one number on different nodes.

use std::collections::HashMap;
use std::sync::Arc;

use dromos_api::{Map, Port, PortRange};
use parking_lot::Mutex;

use crate::model::{Change, Pod, Server};

/// Why host ports cannot be assigned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PortError {
    /// A port names a range that the install lacks.
    #[error("the install has no port range named {0:?}")]
    UnknownRange(String),
    /// The named range has fewer ports than the server needs.
    #[error("the server asks for more ports than the range {0:?} has")]
    RangeTooSmall(String),
    /// The range for sidecars on the host's network is exhausted.
    #[error("gameservers.sidecarPortRange has too few ports that the Pod does not use itself")]
    SidecarRangeTooSmall,
}

/// How many servers use each port. Clones share the counts.
#[derive(Clone)]
pub struct HostPorts {
    ranges: Arc<Map<PortRange>>,
    use_counts: Arc<Mutex<PortUseCounts>>,
}

#[derive(Default)]
struct PortUseCounts(HashMap<u16, u32>);

impl PortUseCounts {
    fn get(&self, port: u16) -> u32 {
        self.0.get(&port).copied().unwrap_or(0)
    }

    fn add(&mut self, ports: &[u16]) {
        for port in ports {
            *self.0.entry(*port).or_default() += 1;
        }
    }

    fn remove(&mut self, ports: &[u16]) {
        for port in ports {
            *self.0.entry(*port).or_insert(1) -= 1;
        }
    }

    /// The first of the least used, counting from a random start, so that a port just freed is not
    /// the next one given.
    fn find_least_used(&self, range: PortRange, excluded: &[u16]) -> Option<u16> {
        let start = fastrand::u16(range.min..=range.max);
        let mut candidates = (start..=range.max)
            .chain(range.min..start)
            .filter(|port| !excluded.contains(port));
        candidates
            .clone()
            .find(|port| self.get(*port) == 0)
            .or_else(|| candidates.by_ref().min_by_key(|port| self.get(*port)))
    }
}

/// Keeps assigned ports counted until the write that stores them has ended.
#[must_use]
pub struct PortReservation {
    ports: Vec<u16>,
    use_counts: Arc<Mutex<PortUseCounts>>,
}

impl Drop for PortReservation {
    fn drop(&mut self) {
        self.use_counts.lock().remove(&self.ports);
    }
}

impl HostPorts {
    /// Returns a pool of `ranges` in which no port is used.
    pub fn new(ranges: Map<PortRange>) -> Self {
        Self {
            ranges: Arc::new(ranges),
            use_counts: Arc::default(),
        }
    }

    /// Counts the ports of the stored servers, which are the only record: a new leader counts the
    /// same.
    pub fn record_server_change(&self, change: &Change<Server>) {
        let collect_server_ports = |server: &Option<Arc<Server>>| match server {
            Some(server) if server.dev_address().is_none() => collect_host_ports(&server.ports),
            _ => Vec::new(),
        };
        let mut use_counts = self.use_counts.lock();
        use_counts.remove(&collect_server_ports(&change.old));
        use_counts.add(&collect_server_ports(&change.new));
    }

    /// Counts the ports of the stored Pods, which are the only record of sidecars' ports. These
    /// share the servers' counts, so the ranges may overlap.
    pub fn record_pod_change(&self, change: &Change<Pod>) {
        let mut use_counts = self.use_counts.lock();
        use_counts.remove(change.old.as_ref().map_or(&[], |pod| &pod.sidecar_ports));
        use_counts.add(change.new.as_ref().map_or(&[], |pod| &pod.sidecar_ports));
    }

    /// Sets each 0 in `ports` to one of the least used ports of `range` that is not in `excluded`.
    pub fn assign_sidecar_ports(
        &self,
        ports: &mut [u16],
        range: PortRange,
        excluded: &[u16],
    ) -> Result<PortReservation, PortError> {
        let mut excluded = [excluded, ports].concat();
        let mut use_counts = self.use_counts.lock();
        for port in ports.iter_mut().filter(|port| **port == 0) {
            *port = use_counts
                .find_least_used(range, &excluded)
                .ok_or(PortError::SidecarRangeTooSmall)?;
            excluded.push(*port);
        }
        use_counts.add(ports);
        Ok(PortReservation {
            ports: ports.to_vec(),
            use_counts: self.use_counts.clone(),
        })
    }

    /// Whether a sidecar that has `ports` would get a less used one from `range` if they were
    /// assigned again.
    pub fn has_better_sidecar_port(
        &self,
        ports: &[u16],
        range: PortRange,
        excluded: &[u16],
    ) -> bool {
        let use_counts = self.use_counts.lock();
        let Some(candidate) = use_counts.find_least_used(range, &[excluded, ports].concat()) else {
            return false;
        };
        ports
            .iter()
            .any(|port| use_counts.get(candidate) + 1 < use_counts.get(*port))
    }

    /// Gives a number to each port that awaits one, and splits TCPUDP ports.
    pub fn assign(&self, ports: &mut Vec<Port>) -> Result<PortReservation, PortError> {
        let mut excluded = collect_host_ports(ports);
        let mut use_counts = self.use_counts.lock();
        for port in ports.iter_mut().filter(|port| port.awaits_host_port()) {
            let range = self
                .ranges
                .get(&port.range)
                .ok_or_else(|| PortError::UnknownRange(port.range.clone()))?;
            let number = use_counts
                .find_least_used(*range, &excluded)
                .ok_or_else(|| PortError::RangeTooSmall(port.range.clone()))?;
            port.set_host_port(number.into());
            excluded.push(number);
        }
        use_counts.add(&excluded);
        Port::split_tcp_udp(ports);
        Ok(PortReservation {
            ports: excluded,
            use_counts: self.use_counts.clone(),
        })
    }

    /// For a server that fits on no node: moves one of its assigned ports to a number that has
    /// since become less used.
    /// Each move makes the counts more even, so reassignment terminates.
    pub fn reassign_contended_port(&self, ports: &mut [Port]) -> Option<PortReservation> {
        let excluded = collect_host_ports(ports);
        let mut use_counts = self.use_counts.lock();
        let find_reassignment = |port: &Port| {
            let old_port = port.get_host_port()?;
            let range = *self.ranges.get(&port.range)?;
            let new_port = use_counts.find_least_used(range, &excluded)?;
            let is_less_used = use_counts.get(new_port) + 1 < use_counts.get(old_port);
            is_less_used.then_some((old_port, new_port))
        };
        let (old_port, new_port) = ports
            .iter()
            .filter(|port| port.is_dynamic())
            .find_map(find_reassignment)?;
        for port in ports
            .iter_mut()
            .filter(|port| port.is_dynamic() && port.get_host_port() == Some(old_port))
        {
            port.set_host_port(new_port.into());
        }
        use_counts.add(&[new_port]);
        Some(PortReservation {
            ports: vec![new_port],
            use_counts: self.use_counts.clone(),
        })
    }
}

/// Both halves of a TCPUDP port count as one.
fn collect_host_ports(ports: &[Port]) -> Vec<u16> {
    let mut numbers = Vec::from_iter(ports.iter().filter_map(Port::get_host_port));
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
