//! The two wire formats of a response.

use bytes::Bytes;
use prost::Message;
use serde::Serialize;

const GRPC_HEADER_BYTES: usize = 5;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// Protobuf, after gRPC's message header.
    Grpc,
    Json,
}

impl Format {
    pub fn encode(self, message: &(impl Message + Serialize)) -> Bytes {
        match self {
            Self::Grpc => {
                let length = message.encoded_len();
                let mut framed = Vec::with_capacity(GRPC_HEADER_BYTES + length);
                framed.extend(encode_grpc_header(length));
                message
                    .encode(&mut framed)
                    .expect("a Vec has unbounded capacity");
                framed.into()
            }
            Self::Json => {
                let json = serde_json::to_vec(message).expect("messages have only string keys");
                json.into()
            }
        }
    }

    /// Encodes the message `Empty` without allocating.
    pub fn encode_empty(self) -> Bytes {
        match self {
            Self::Grpc => Bytes::from_static(&[0; GRPC_HEADER_BYTES]),
            Self::Json => Bytes::from_static(b"{}"),
        }
    }
}

/// A zero compression flag, followed by `message_length` as a big-endian `u32`.
pub fn encode_grpc_header(message_length: usize) -> [u8; GRPC_HEADER_BYTES] {
    let mut header = [0; GRPC_HEADER_BYTES];
    header[1..].copy_from_slice(&(message_length as u32).to_be_bytes());
    header
}
