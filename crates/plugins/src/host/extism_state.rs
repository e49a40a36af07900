//! The state behind Extism's host functions. The plugin and the host exchange bytes in blocks of a
//! memory that the host owns.

use std::collections::HashMap;

use dromos_api::Map;

use super::memory_access::{get_slice, load_integer};
use crate::error::{HostError, PluginError};

const MAX_BLOCK_MEMORY_BYTES: u64 = 16 << 20;
const MAX_VARIABLE_BYTES: usize = 1 << 20;
const MAX_VARIABLE_COUNT: usize = 1000;
const MAX_ERROR_CHARS: usize = 500;
/// Blocks start at multiples of this, and none at [`NULL_OFFSET`].
const BLOCK_ALIGNMENT: u64 = 16;
/// The offset that means "no block".
const NULL_OFFSET: u64 = 0;

#[derive(Default)]
pub struct ExtismState {
    config: Map,
    /// Kept between calls, unlike the blocks.
    variables: HashMap<Vec<u8>, Vec<u8>>,
    pub block_memory: Vec<u8>,
    /// The length of the block at each offset.
    block_lengths: HashMap<u64, u64>,
    pub input_offset: u64,
    pub output_offset: u64,
    pub output_length: u64,
    pub error_offset: u64,
}

impl ExtismState {
    pub fn new(config: Map) -> Self {
        Self {
            config,
            ..Self::default()
        }
    }

    pub fn estimate_memory_bytes(&self) -> usize {
        let index_bytes = self.block_lengths.capacity() * size_of::<(u64, u64)>();
        self.count_variable_bytes() + self.block_memory.capacity() + index_bytes
    }

    pub fn begin_call(&mut self, input: &[u8]) -> Result<(), HostError> {
        self.output_offset = NULL_OFFSET;
        self.output_length = 0;
        self.error_offset = NULL_OFFSET;
        self.input_offset = self.write_block(input)?;
        Ok(())
    }

    /// Frees all blocks. Returns the plugin's output, or the error that it set.
    pub fn end_call(&mut self) -> Result<Vec<u8>, PluginError> {
        let result = self.read_result();
        self.block_memory = Vec::new();
        self.block_lengths = HashMap::new();
        result
    }

    fn read_result(&mut self) -> Result<Vec<u8>, PluginError> {
        if self.error_offset != NULL_OFFSET {
            let bytes = self.read_block(self.error_offset);
            let message = String::from_utf8_lossy(&bytes);
            return Err(PluginError::Reported(
                message.chars().take(MAX_ERROR_CHARS).collect(),
            ));
        }
        let output = get_slice(
            &mut self.block_memory,
            self.output_offset,
            self.output_length,
        )?;
        Ok(output.to_vec())
    }

    /// Returns the offset of a new zeroed block of `length` bytes.
    pub fn allocate_block(&mut self, length: u64) -> Result<u64, HostError> {
        if length == 0 {
            return Ok(NULL_OFFSET);
        }
        let offset = (self.block_memory.len() as u64 + 1).next_multiple_of(BLOCK_ALIGNMENT);
        let end = offset.saturating_add(length);
        if end > MAX_BLOCK_MEMORY_BYTES {
            return Err(HostError::BlockMemoryLimit);
        }
        self.block_memory.resize(end as usize, 0);
        self.block_lengths.insert(offset, length);
        Ok(offset)
    }

    fn write_block(&mut self, bytes: &[u8]) -> Result<u64, HostError> {
        let length = bytes.len() as u64;
        let offset = self.allocate_block(length)?;
        get_slice(&mut self.block_memory, offset, length)?.copy_from_slice(bytes);
        Ok(offset)
    }

    pub fn get_block_length(&self, offset: u64) -> u64 {
        self.block_lengths.get(&offset).copied().unwrap_or(0)
    }

    fn read_block(&mut self, offset: u64) -> Vec<u8> {
        let length = self.get_block_length(offset);
        get_slice(&mut self.block_memory, offset, length).map_or_default(|bytes| bytes.to_vec())
    }

    pub fn load_input(&mut self, index: u64, width: u64) -> Result<u64, HostError> {
        load_integer(
            &mut self.block_memory,
            self.input_offset.saturating_add(index),
            width,
        )
    }

    /// Copies a configuration value into a new block, and returns the block's offset.
    pub fn get_config_value(&mut self, key_offset: u64) -> Result<u64, HostError> {
        let key = self.read_block(key_offset);
        let value = self.config.get(&*String::from_utf8_lossy(&key)).cloned();
        self.write_block(value.unwrap_or_default().as_bytes())
    }

    /// Copies a variable into a new block, and returns the block's offset.
    pub fn get_variable(&mut self, key_offset: u64) -> Result<u64, HostError> {
        let key = self.read_block(key_offset);
        let value = self.variables.get(&key).cloned();
        self.write_block(&value.unwrap_or_default())
    }

    /// An empty value removes the variable.
    pub fn set_variable(&mut self, key_offset: u64, value_offset: u64) -> Result<(), HostError> {
        let key = self.read_block(key_offset);
        let value = self.read_block(value_offset);
        if value.is_empty() {
            self.variables.remove(&key);
            return Ok(());
        }
        self.variables.insert(key, value);
        if self.count_variable_bytes() > MAX_VARIABLE_BYTES
            || self.variables.len() > MAX_VARIABLE_COUNT
        {
            return Err(HostError::VariableLimit {
                max_bytes: MAX_VARIABLE_BYTES,
                max_count: MAX_VARIABLE_COUNT,
            });
        }
        Ok(())
    }

    fn count_variable_bytes(&self) -> usize {
        self.variables
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum()
    }
}
