"""A small UDP game. It responds to each packet with `ACK: <text>`, and acts on these:

STATE      Responds with the server's state instead of the text
ALLOCATE   Marks the server Allocated
ROOM       Adds 1 to the counter `rooms`, and responds with its count or the error
UNHEALTHY  Stops the health pings, as a hang would
EXIT       Ends the match: shuts the server down and exits
"""

import os
import socket

from dromos import AgonesSDK, RpcError, Watch

FRAME_INTERVAL_SECONDS = 0.5


def main() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("0.0.0.0", int(os.environ.get("PORT", "7654"))))
        udp_socket.settimeout(FRAME_INTERVAL_SECONDS)
        print(f"Listening on UDP port {udp_socket.getsockname()[1]}", flush=True)

        with AgonesSDK() as sdk, sdk.watch() as updates:
            sdk.set_label("map", "harbor")
            sdk.set_annotation("language", "python")
            sdk.ready()
            run_game_loop(sdk, updates, udp_socket)


def run_game_loop(sdk: AgonesSDK, updates: Watch, udp_socket: socket.socket) -> None:
    state = ""
    text = ""
    is_healthy = True
    while text != "EXIT":
        if is_healthy:
            sdk.health()
        try:
            packet, player_address = udp_socket.recvfrom(1024)
        except OSError:
            packet = b""
            player_address = None

        while server := updates.poll():
            if server.object_meta.deletion_timestamp:
                return
            if server.status.state != state:
                state = server.status.state
                print(f"The server is {state}", flush=True)

        if player_address is None:
            continue
        text = packet.decode(errors="replace").strip()
        response = text
        if text == "STATE":
            response = state
        elif text == "ROOM":
            response = increment_rooms(sdk)
        elif text == "ALLOCATE":
            sdk.allocate()
        elif text == "UNHEALTHY":
            is_healthy = False
        elif text == "EXIT":
            sdk.shutdown()
        try:
            udp_socket.sendto(f"ACK: {response}\n".encode(), player_address)
        except OSError as error:
            print(f"Cannot send the response to {player_address}: {error}", flush=True)


def increment_rooms(sdk: AgonesSDK) -> str:
    try:
        sdk.increment_counter("rooms", 1)
        return f"rooms={sdk.get_counter_count('rooms')}"
    except RpcError as error:
        return error.details()


if __name__ == "__main__":
    main()
