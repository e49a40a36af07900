//! The host-side state of one plugin instance.

use dromos_api::Map;
use tokio_util::sync::CancellationToken;
use wasmtime::Memory;

use super::extism_state::ExtismState;
use super::memory_meter::MemoryMeter;
use crate::error::HostError;

/// The data of a plugin's `Store`, which its imports read and modify.
pub struct Host {
    pub extism: ExtismState,
    pub memory_meter: MemoryMeter,
    /// The plugin's exported memory, once it has been instantiated.
    pub memory: Option<Memory>,
    /// Cancelled when the current call must end.
    pub interrupt: CancellationToken,
}

/// An import. Takes the plugin's memory and up to four integers, and returns one integer or traps.
pub type HostFunction = fn(&mut Host, &mut [u8], [u64; 4]) -> Result<u64, HostError>;

impl Host {
    pub fn new(config: Map, memory_meter: MemoryMeter, interrupt: CancellationToken) -> Self {
        Self {
            extism: ExtismState::new(config),
            memory_meter,
            memory: None,
            interrupt,
        }
    }

    pub fn check_interrupt(&self) -> Result<(), HostError> {
        if self.interrupt.is_cancelled() {
            Err(HostError::Interrupted)
        } else {
            Ok(())
        }
    }

    /// Runs `allocate`, and charges the blocks to the plugin's budget.
    pub fn allocate_block(
        &mut self,
        allocate: impl FnOnce(&mut ExtismState) -> Result<u64, HostError>,
    ) -> Result<u64, HostError> {
        let offset = allocate(&mut self.extism)?;
        self.memory_meter
            .set_block_bytes(self.extism.estimate_memory_bytes())?;
        Ok(offset)
    }

    pub fn estimate_memory_bytes(&self) -> usize {
        self.memory_meter.memory_bytes + self.extism.estimate_memory_bytes()
    }
}
