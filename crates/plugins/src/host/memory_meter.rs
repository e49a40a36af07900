//! Applies a plugin's limits and records the size of its linear memory, which a module need
//! not export.

use wasmtime::{Error, ResourceLimiter, Result};

use crate::error::HostError;

const MAX_TABLE_ELEMENTS: usize = 100_000;
const MAX_TABLE_COUNT: usize = 4;

/// Memory that a plugin shares with others.
pub trait MemoryBudget: Send + 'static {
    /// Returns whether the plugin may use `total_bytes`, in its linear memory and the host's
    /// blocks together.
    fn try_grow_to(&mut self, total_bytes: usize) -> bool;
}

pub struct MemoryMeter {
    budget: Option<Box<dyn MemoryBudget>>,
    block_bytes: usize,
    max_memory_bytes: usize,
    pub memory_bytes: usize,
}

impl MemoryMeter {
    pub fn new(max_memory_bytes: usize, budget: Option<Box<dyn MemoryBudget>>) -> Self {
        Self {
            budget,
            block_bytes: 0,
            max_memory_bytes,
            memory_bytes: 0,
        }
    }

    pub fn set_block_bytes(&mut self, block_bytes: usize) -> Result<(), HostError> {
        self.block_bytes = block_bytes;
        self.charge_budget()
    }

    fn charge_budget(&mut self) -> Result<(), HostError> {
        let total_bytes = self.memory_bytes + self.block_bytes;
        let is_allowed = self
            .budget
            .as_mut()
            .is_none_or(|budget| budget.try_grow_to(total_bytes));
        if is_allowed {
            Ok(())
        } else {
            Err(HostError::BudgetExhausted)
        }
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        if desired > self.max_memory_bytes {
            return Err(Error::msg(HostError::LinearMemoryLimit {
                max_bytes: self.max_memory_bytes,
            }));
        }
        self.memory_bytes = desired;
        self.charge_budget().map_err(Error::msg)?;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            return Err(Error::msg(HostError::TableLimit {
                max_elements: MAX_TABLE_ELEMENTS,
            }));
        }
        Ok(true)
    }

    fn tables(&self) -> usize {
        MAX_TABLE_COUNT
    }

    fn memories(&self) -> usize {
        1
    }
}
