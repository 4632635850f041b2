"""peer.py APP_JSON INDEX: one task. It knows nothing of Heddle but the file."""

import json
import socket
import sys
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]


def read_peers(path: Path) -> dict[int, tuple[str, Address]]:
    """The node and the address of each task that has a place. The file is never half written."""
    app = json.loads(path.read_text())
    ports = app["metadata"]["ports"]
    placed = (task for task in app["tasks"] if task["node"])
    return {it["index"]: (it["node"], (it["address"], ports[it["node"]])) for it in placed}


def say(words: str) -> None:
    sys.stdout.write(words + "\n")
    sys.stdout.flush()


def main(path: Path, me: int) -> None:
    known = read_peers(path)
    heard: set[Address] = set()
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(known[me][1])
        link.settimeout(0.1)
        while True:
            peers = read_peers(path)
            for index, (node, address) in peers.items():
                if index in known and known[index][0] != node:
                    say(f"peer {me} sees peer {index} move from {known[index][0]} to {node}")
                if index != me:
                    link.sendto(b"hello", address)
            known |= peers
            with suppress(TimeoutError):
                while True:
                    _, sender = link.recvfrom(16)
                    for index, (node, address) in peers.items():
                        if address == sender and sender not in heard:
                            heard.add(sender)
                            say(f"peer {me} hears peer {index} on {node}")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(Path(sys.argv[1]), int(sys.argv[2]))
