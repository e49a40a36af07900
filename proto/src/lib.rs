//! The gRPC messages and services of the game server SDK and the allocator.
//!
//! | Feature | Adds |
//! |---|---|
//! | `client`, `server` | tonic clients or servers, without a transport |
//! | `json` | serde for REST: proto field names, every field present, int64 as a string |
//! | `allocation` | the allocator's package |
//! | `body` | for servers, request body buffering within a memory budget |

#[cfg(feature = "allocation")]
pub mod allocation_errors;
#[cfg(feature = "body")]
pub mod body;
#[cfg(feature = "json")]
mod json;
pub mod well_known;

pub use agones::dev::sdk::{self, alpha, beta};
pub use dromos::sdk::v1;

// Generated code finds other packages by relative path, so the modules mirror the package names.
mod agones {
    pub mod dev {
        /// Package `agones.dev.sdk`: state, health, metadata, counters and lists.
        pub mod sdk {
            include!(concat!(env!("OUT_DIR"), "/agones.dev.sdk.rs"));

            /// Package `agones.dev.sdk.alpha`: player tracking.
            pub mod alpha {
                include!(concat!(env!("OUT_DIR"), "/agones.dev.sdk.alpha.rs"));
            }

            /// Package `agones.dev.sdk.beta`: counters and lists, with the same encoding as in
            /// the stable package.
            pub mod beta {
                include!(concat!(env!("OUT_DIR"), "/agones.dev.sdk.beta.rs"));
            }
        }
    }
}

mod dromos {
    pub mod sdk {
        /// Package `dromos.sdk.v1`: the calls that Dromos adds.
        pub mod v1 {
            include!(concat!(env!("OUT_DIR"), "/dromos.sdk.v1.rs"));
        }
    }
}

/// Package `allocation`: the allocator service.
#[cfg(feature = "allocation")]
#[allow(clippy::all, reason = "pbjson generates code that clippy rejects")]
pub mod allocation {
    include!(concat!(env!("OUT_DIR"), "/allocation.rs"));
    #[cfg(feature = "json")]
    include!(concat!(env!("OUT_DIR"), "/allocation.serde.rs"));
}
