//! Bounds-checked access to memory at addresses that a plugin supplies.

use crate::error::HostError;

/// Every access to an address from the plugin goes through here, so that none can panic.
pub fn get_slice(memory: &mut [u8], start: u64, length: u64) -> Result<&mut [u8], HostError> {
    let end = start.checked_add(length).ok_or(HostError::OutOfBounds)?;
    let start = usize::try_from(start).map_err(|_| HostError::OutOfBounds)?;
    let end = usize::try_from(end).map_err(|_| HostError::OutOfBounds)?;
    memory.get_mut(start..end).ok_or(HostError::OutOfBounds)
}

/// Reads a little-endian integer of `width` bytes, which is at most 8.
pub fn load_integer(memory: &mut [u8], address: u64, width: u64) -> Result<u64, HostError> {
    let source = get_slice(memory, address, width)?;
    let mut bytes = [0; 8];
    bytes[..source.len()].copy_from_slice(source);
    Ok(u64::from_le_bytes(bytes))
}

/// Writes the low `width` bytes of `value`, little-endian. Returns 0, which is WASI's success code.
pub fn store_integer(
    memory: &mut [u8],
    address: u64,
    width: u64,
    value: u64,
) -> Result<u64, HostError> {
    get_slice(memory, address, width)?.copy_from_slice(&value.to_le_bytes()[..width as usize]);
    Ok(0)
}
