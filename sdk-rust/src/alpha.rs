//! Player tracking.

use dromos_proto::alpha::sdk_client::SdkClient;
use dromos_proto::alpha::{Count, Empty, PlayerId};

use crate::connection::{Connection, rpc};
use crate::define_calls::define_calls;
use crate::errors::Result;

/// Tracks connected players. Reads include writes that are not yet stored. Returned by
/// [`Sdk::alpha`](crate::Sdk::alpha).
#[derive(Clone, Debug)]
pub struct Alpha {
    pub(crate) connection: Connection,
}

define_calls!(
    impl Alpha {
        /// Returns the maximum number of players.
        pub async fn get_player_capacity(&mut self) -> Result<i64> {
            let response = rpc!(
                self.connection,
                Read,
                SdkClient.get_player_capacity(Empty {})
            )
            .await?;
            Ok(response.count)
        }

        /// Sets the maximum number of players. Lowering it disconnects no player.
        pub async fn set_player_capacity(&mut self, count: i64) -> Result<()> {
            let request = Count { count };
            rpc!(
                self.connection,
                IdempotentWrite,
                SdkClient.set_player_capacity(request)
            )
            .await?;
            Ok(())
        }

        /// Adds a player. Returns false if the player was already connected. Fails at capacity.
        pub async fn player_connect(&mut self, id: impl Into<String>) -> Result<bool> {
            let request = build_player_id(id);
            let response = rpc!(
                self.connection,
                NonIdempotentWrite,
                SdkClient.player_connect(request)
            )
            .await?;
            Ok(response.bool)
        }

        /// Removes a player. Returns false if the player was not connected.
        pub async fn player_disconnect(&mut self, id: impl Into<String>) -> Result<bool> {
            let request = build_player_id(id);
            let response = rpc!(
                self.connection,
                NonIdempotentWrite,
                SdkClient.player_disconnect(request)
            )
            .await?;
            Ok(response.bool)
        }

        /// Returns the number of connected players.
        pub async fn get_player_count(&mut self) -> Result<i64> {
            let response =
                rpc!(self.connection, Read, SdkClient.get_player_count(Empty {})).await?;
            Ok(response.count)
        }

        /// Returns whether the player is connected.
        pub async fn is_player_connected(&mut self, id: impl Into<String>) -> Result<bool> {
            let request = build_player_id(id);
            let response = rpc!(
                self.connection,
                Read,
                SdkClient.is_player_connected(request)
            )
            .await?;
            Ok(response.bool)
        }

        /// Returns the ids of the connected players, oldest first.
        pub async fn get_connected_players(&mut self) -> Result<Vec<String>> {
            let response = rpc!(
                self.connection,
                Read,
                SdkClient.get_connected_players(Empty {})
            )
            .await?;
            Ok(response.list)
        }
    }
);

fn build_player_id(id: impl Into<String>) -> PlayerId {
    PlayerId {
        player_id: id.into(),
    }
}
