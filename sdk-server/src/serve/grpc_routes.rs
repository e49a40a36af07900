//! Maps a gRPC method's path to its handler. `build.rs` generates the methods from the `.proto`
//! files.

use tonic::Status;

use crate::limits::truncate_input;
use crate::sdk::Call;

include!(concat!(env!("OUT_DIR"), "/grpc_method.rs"));

/// Decodes the request message of one unary method.
type DecodeCall = fn(&[u8]) -> Result<Call, Status>;

pub enum GrpcRoute {
    Health,
    Watch,
    Unary(DecodeCall),
}

/// Whether `path` is a method of the stable service.
pub fn is_stable_method(path: &str) -> bool {
    path.starts_with("/agones.dev.sdk.SDK/")
}

pub fn find_route(path: &str) -> Result<GrpcRoute, Status> {
    use GrpcMethod::*;

    let Some(method) = GrpcMethod::from_path(path) else {
        return Err(Status::unimplemented(format!(
            "unknown method {}",
            truncate_input(path)
        )));
    };
    let decode_call: DecodeCall = match method {
        StableHealth => return Ok(GrpcRoute::Health),
        StableWatchGameServer => return Ok(GrpcRoute::Watch),

        StableReady => |_| Ok(Call::Ready),
        StableAllocate => |_| Ok(Call::Allocate),
        StableShutdown => |_| Ok(Call::Shutdown),
        StableReserve => |bytes| decode_message(bytes).map(Call::Reserve),
        StableGetGameServer => |_| Ok(Call::GetGameServer),
        StableSetLabel => |bytes| decode_message(bytes).map(Call::SetLabel),
        StableSetAnnotation => |bytes| decode_message(bytes).map(Call::SetAnnotation),

        AlphaPlayerConnect => |bytes| decode_message(bytes).map(Call::PlayerConnect),
        AlphaPlayerDisconnect => |bytes| decode_message(bytes).map(Call::PlayerDisconnect),
        AlphaSetPlayerCapacity => |bytes| decode_message(bytes).map(Call::SetPlayerCapacity),
        AlphaGetPlayerCapacity => |_| Ok(Call::GetPlayerCapacity),
        AlphaGetPlayerCount => |_| Ok(Call::GetPlayerCount),
        AlphaIsPlayerConnected => |bytes| decode_message(bytes).map(Call::IsPlayerConnected),
        AlphaGetConnectedPlayers => |_| Ok(Call::GetConnectedPlayers),

        StableGetCounter | BetaGetCounter => |bytes| decode_message(bytes).map(Call::GetCounter),
        StableUpdateCounter | BetaUpdateCounter => {
            |bytes| decode_message(bytes).map(Call::UpdateCounter)
        }
        StableGetList | BetaGetList => |bytes| decode_message(bytes).map(Call::GetList),
        StableUpdateList | BetaUpdateList => |bytes| decode_message(bytes).map(Call::UpdateList),
        StableAddListValue | BetaAddListValue => {
            |bytes| decode_message(bytes).map(Call::AddListValue)
        }
        StableRemoveListValue | BetaRemoveListValue => {
            |bytes| decode_message(bytes).map(Call::RemoveListValue)
        }

        DromosFlush => |_| Ok(Call::Flush),
        DromosUpdateMetadata => |bytes| decode_message(bytes).map(Call::UpdateMetadata),
        DromosReadyIfSeen => |bytes| decode_message(bytes).map(Call::ReadyIfSeen),
        DromosWaitForAllocation => |bytes| decode_message(bytes).map(Call::WaitForAllocation),
        DromosLocalAllocate => |bytes| decode_message(bytes).map(Call::AllocateLocally),
    };
    Ok(GrpcRoute::Unary(decode_call))
}

fn decode_message<T: prost::Message + Default>(bytes: &[u8]) -> Result<T, Status> {
    T::decode(bytes).map_err(|error| Status::invalid_argument(error.to_string()))
}
