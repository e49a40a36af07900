//! Extism's host functions, by import name.

use super::memory_access::{load_integer, store_integer};
use super::state::HostFunction;
use crate::error::HostError;

const LOG_LEVEL_OFF: u64 = i32::MAX as u64;

pub fn find_function(name: &str) -> Option<HostFunction> {
    Some(match name {
        "alloc" => {
            |host, _, [length, ..]| host.allocate_block(|extism| extism.allocate_block(length))
        }
        "length" | "length_unsafe" => {
            |host, _, [offset, ..]| Ok(host.extism.get_block_length(offset))
        }
        "load_u8" => |host, _, [offset, ..]| load_integer(&mut host.extism.block_memory, offset, 1),
        "load_u64" => {
            |host, _, [offset, ..]| load_integer(&mut host.extism.block_memory, offset, 8)
        }
        "store_u8" => |host, _, [offset, value, ..]| {
            store_integer(&mut host.extism.block_memory, offset, 1, value)
        },
        "store_u64" => |host, _, [offset, value, ..]| {
            store_integer(&mut host.extism.block_memory, offset, 8, value)
        },
        "input_offset" => |host, _, _| Ok(host.extism.input_offset),
        "input_length" => |host, _, _| Ok(host.extism.get_block_length(host.extism.input_offset)),
        "input_load_u8" => |host, _, [offset, ..]| host.extism.load_input(offset, 1),
        "input_load_u64" => |host, _, [offset, ..]| host.extism.load_input(offset, 8),
        "output_set" => |host, _, [offset, length, ..]| {
            host.extism.output_offset = offset;
            host.extism.output_length = length;
            Ok(0)
        },
        "error_set" => |host, _, [offset, ..]| {
            host.extism.error_offset = offset;
            Ok(0)
        },
        "config_get" => {
            |host, _, [key, ..]| host.allocate_block(|extism| extism.get_config_value(key))
        }
        "var_get" => |host, _, [key, ..]| host.allocate_block(|extism| extism.get_variable(key)),
        "var_set" => |host, _, [key, value, ..]| {
            host.extism.set_variable(key, value)?;
            Ok(0)
        },
        "http_request" => |_, _, _| Err(HostError::HttpForbidden),
        "get_log_level" => |_, _, _| Ok(LOG_LEVEL_OFF),
        // Blocks are freed when the call ends.
        "free" | "http_status_code" | "http_headers" => |_, _, _| Ok(0),
        "log_trace" | "log_debug" | "log_info" | "log_warn" | "log_error" => |_, _, _| Ok(0),
        _ => return None,
    })
}
