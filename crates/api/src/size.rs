//! Size limits of a stored GameServer.

use std::io;

use serde::Serialize;

use crate::metadata::MAX_ANNOTATION_BYTES;

/// The JSON size up to which games and allocations may grow a GameServer.
/// etcd stores 1.5 MiB by default, and the rest is headroom for the writes that end and delete the
/// server.
pub const MAX_SERVER_BYTES: usize = 1280 * 1024;

/// The size up to which games and allocations may grow a server's annotations. The rest is headroom
/// for Dromos's records.
pub const MAX_USER_ANNOTATION_BYTES: usize = MAX_ANNOTATION_BYTES - 4096;

/// Returns the length of `value` as the API server encodes it, without allocating it.
pub fn count_json_bytes(value: &impl Serialize) -> usize {
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, value)
        .expect("the value has string keys, and the counter never fails");
    counter.0
}

/// Whether the `message` of an HTTP 500 from the API server reports etcd's size limit, which has no
/// code of its own.
pub fn is_too_large_message(message: &str) -> bool {
    // The first text is etcd's, and the second its gRPC client's.
    message.contains("request is too large") || message.contains("larger than max")
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        // Unlike serde_json, Go escapes the HTML characters and U+2028 and U+2029, in six bytes
        // each.
        for (index, byte) in bytes.iter().enumerate() {
            match byte {
                b'<' | b'>' | b'&' => self.0 += 5,
                0xe2 if matches!(bytes[index + 1..], [0x80, 0xa8 | 0xa9, ..]) => self.0 += 3,
                _ => {}
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
