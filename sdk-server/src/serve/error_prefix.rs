//! The prefix of the stable service's counter and list errors.
//!
//! Agones has always prefixed the errors of these methods, so a game that calls them may match on
//! the prefix. The beta service has none here: a game written for Agones 1.60 may match on the
//! start of the cause.

use tonic::{Code, Status};

use crate::sdk::{SdkConfig, lists};

const CLUSTER_PREFIX: &str = "agones.dev/agones/pkg/sdkserver.SDKServer: ";
const LOCAL_PREFIX: &str = "agones.dev/agones/pkg/sdkserver.LocalSDKServer: ";

/// Prefixes the message of `status` if its code is Unknown, as in counter and list errors.
pub fn add_error_prefix(status: Status, config: &SdkConfig) -> Status {
    if status.code() != Code::Unknown {
        return status;
    }
    if config.is_local {
        return Status::unknown([LOCAL_PREFIX, status.message()].concat());
    }
    // In a cluster, this is the only error that Agones returns without the prefix.
    if lists::is_value_not_found(&status) {
        return status;
    }
    Status::unknown([CLUSTER_PREFIX, status.message()].concat())
}
