"""A small matchmaker.

A player connects over TCP and sends a name. Once a match is full, each player receives `address:port`.
The game finds its players in the annotation `players`.
"""

import argparse
import asyncio
import json
from pathlib import Path

from dromos import DromosError
from dromos.aio.allocator import Allocator
from dromos.allocator import Request, Selector, Tls

NAME_TIMEOUT_SECONDS = 10
ALLOCATION_WAIT_SECONDS = 20

Player = tuple[str, asyncio.StreamWriter]


class Lobby:
    def __init__(self, allocator: Allocator, namespace: str, fleet: str, match_size: int) -> None:
        self.allocator = allocator
        self.namespace = namespace
        self.fleet = fleet
        self.match_size = match_size
        self.waiting_players: list[Player] = []

    async def add_player(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            name = await asyncio.wait_for(reader.readuntil(), NAME_TIMEOUT_SECONDS)
        except (OSError, EOFError, asyncio.LimitOverrunError, asyncio.TimeoutError):
            writer.close()
            return
        self.waiting_players.append((name.decode(errors="replace").strip(), writer))
        if len(self.waiting_players) == self.match_size:
            players = self.waiting_players
            self.waiting_players = []
            await self.start_match(players)

    async def start_match(self, players: list[Player]) -> None:
        request = Request(
            namespace=self.namespace,
            selectors=[Selector(fleet=self.fleet)],
            annotations={"players": json.dumps([name for name, _ in players])},
        )
        try:
            # The wait gives an autoscaler time to add a server.
            server = await self.allocator.allocate(request, wait=ALLOCATION_WAIT_SECONDS)
            response = f"{server.address}:{server.ports[0].port}"
        except DromosError as error:
            print(f"No match: {error}", flush=True)
            response = "Try again later"
        for _, writer in players:
            writer.write(f"{response}\n".encode())
            writer.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="the allocator service, as host or host:port")
    parser.add_argument("certificates", type=Path, help="a directory with tls-ca.crt, tls.crt and tls.key")
    parser.add_argument("--fleet", required=True)
    parser.add_argument("--namespace", default="default")
    parser.add_argument("--match-size", type=int, default=2)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=7000)
    options = parser.parse_args()

    directory = options.certificates
    tls = Tls(directory / "tls-ca.crt", directory / "tls.crt", directory / "tls.key")
    lobby = Lobby(Allocator(options.endpoint, tls), options.namespace, options.fleet, options.match_size)
    server = await asyncio.start_server(lobby.add_player, options.host, options.port, limit=256)
    print(f"Listening on TCP port {server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
