//! The subset of WASI preview 1 that a language's runtime needs to start: a clock, randomness, and
//! output that is discarded.

use ring::rand::{SecureRandom, SystemRandom};

use super::memory_access::{get_slice, load_integer, store_integer};
use super::state::HostFunction;
use crate::error::HostError;

const ERRNO_SUCCESS: u64 = 0;
const ERRNO_BADF: u64 = 8;
const ERRNO_NOSYS: u64 = 52;
const FILETYPE_CHARACTER_DEVICE: u64 = 2;
const STDERR_DESCRIPTOR: u64 = 2;
const FDSTAT_BYTES: u64 = 24;
const IOVEC_BYTES: usize = 8;
const SUBSCRIPTION_BYTES: u64 = 48;
const EVENT_BYTES: u64 = 32;

/// Returns the import `name`, or a stub that returns `ERRNO_NOSYS`.
pub fn get_function(name: &str) -> HostFunction {
    match name {
        "args_sizes_get" | "environ_sizes_get" => |_, memory, [count_address, size_address, ..]| {
            store_integer(memory, count_address, 4, 0)?;
            store_integer(memory, size_address, 4, 0)
        },
        "args_get" | "environ_get" | "sched_yield" | "fd_close" | "fd_fdstat_set_flags" => {
            |_, _, _| Ok(ERRNO_SUCCESS)
        }
        "clock_res_get" => {
            |_, memory, [_, result_address, ..]| store_integer(memory, result_address, 8, 1)
        }
        "clock_time_get" => |_, memory, [_, _, result_address, _]| {
            let nanoseconds = jiff::Timestamp::now().as_nanosecond() as u64;
            store_integer(memory, result_address, 8, nanoseconds)
        },
        "random_get" => |_, memory, [start, length, ..]| {
            let buffer = get_slice(memory, start, length)?;
            SystemRandom::new()
                .fill(buffer)
                .map_err(|_| HostError::RandomUnavailable)?;
            Ok(ERRNO_SUCCESS)
        },
        "fd_write" => |_, memory, arguments| discard_write(memory, arguments),
        "fd_fdstat_get" => |_, memory, [descriptor, result_address, ..]| {
            get_slice(memory, result_address, FDSTAT_BYTES)?.fill(0);
            if descriptor > STDERR_DESCRIPTOR {
                Ok(ERRNO_BADF)
            } else {
                store_integer(memory, result_address, 1, FILETYPE_CHARACTER_DEVICE)
            }
        },
        // A runtime infers from this error that there are no preopened directories.
        "fd_prestat_get" => |_, _, _| Ok(ERRNO_BADF),
        "poll_oneoff" => |_, memory, arguments| complete_subscriptions(memory, arguments),
        "proc_exit" => |_, _, _| Err(HostError::Exited),
        _ => |_, _, _| Ok(ERRNO_NOSYS),
    }
}

/// Implements `fd_write`: reports every byte as written.
fn discard_write(
    memory: &mut [u8],
    [_descriptor, iovecs_address, iovec_count, result_address]: [u64; 4],
) -> Result<u64, HostError> {
    let array_bytes = iovec_count.saturating_mul(IOVEC_BYTES as u64);
    let (iovecs, _) =
        get_slice(memory, iovecs_address, array_bytes)?.as_chunks_mut::<IOVEC_BYTES>();
    let mut written_bytes = 0;
    for iovec in iovecs {
        written_bytes += load_integer(iovec, 4, 4)?;
    }
    store_integer(memory, result_address, 4, written_bytes)
}

/// Implements `poll_oneoff` without sleeping: every subscription gets its event immediately.
fn complete_subscriptions(
    memory: &mut [u8],
    [subscriptions_address, events_address, count, result_address]: [u64; 4],
) -> Result<u64, HostError> {
    for index in 0..count {
        let subscription_address = subscriptions_address.saturating_add(index * SUBSCRIPTION_BYTES);
        let subscription = get_slice(memory, subscription_address, SUBSCRIPTION_BYTES)?;
        let user_data = load_integer(subscription, 0, 8)?;
        let event_type = load_integer(subscription, 8, 1)?;

        let event_address = events_address.saturating_add(index * EVENT_BYTES);
        let event = get_slice(memory, event_address, EVENT_BYTES)?;
        event.fill(0);
        store_integer(event, 0, 8, user_data)?;
        store_integer(event, 10, 1, event_type)?;
    }
    store_integer(memory, result_address, 4, count)
}
