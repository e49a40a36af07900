"""Player tracking."""

from dromos._native import Calls


class Alpha:
    """Tracks connected players. Reads include writes that are not yet stored."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    def player_connect(self, player_id: str) -> bool:
        """Adds a player. Returns False if the player was already connected. Fails at capacity."""
        return self._calls.player_connect(player_id).wait()

    def player_disconnect(self, player_id: str) -> bool:
        """Removes a player. Returns False if the player was not connected."""
        return self._calls.player_disconnect(player_id).wait()

    def is_player_connected(self, player_id: str) -> bool:
        """Returns whether the player is connected."""
        return self._calls.is_player_connected(player_id).wait()

    def get_connected_players(self) -> list[str]:
        """Returns the ids of the connected players, oldest first."""
        return self._calls.get_connected_players().wait()

    def get_player_count(self) -> int:
        """Returns the number of connected players."""
        return self._calls.get_player_count().wait()

    def get_player_capacity(self) -> int:
        """Returns the maximum number of players."""
        return self._calls.get_player_capacity().wait()

    def set_player_capacity(self, capacity: int) -> None:
        """Sets the maximum number of players. Lowering it disconnects no player."""
        self._calls.set_player_capacity(capacity).wait()
