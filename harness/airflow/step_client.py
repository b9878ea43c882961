"""This program has the step server run a command, with our streams, folder and variables. It exits as that does."""

import json
import os
import socket
import sys

# The socket is in Airflow's home, which only its owner can enter.
SOCKET = "steps.sock"
STREAMS = (0, 1, 2)


def _main(home: str, *arguments: str) -> int:
    request = {"arguments": arguments, "folder": os.getcwd(), "variables": dict(os.environ)}  # noqa: PTH109
    # A socket's whole path may be too long to connect to.
    os.chdir(home)
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(SOCKET)
        socket.send_fds(server, [b"\n"], STREAMS)
        server.sendall(json.dumps(request).encode() + b"\n")
        if not (exit_code := server.recv(1)):
            sys.exit("the step server stopped")
        return exit_code[0]


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
