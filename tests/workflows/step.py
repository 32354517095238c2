"""A workflow's `scripts/merlin`. It hands its streams to the warm interpreter that `network.py` runs beside act."""

import json
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as connection:
    connection.connect("\0" + os.environ["WARM_SOCKET"])
    socket.send_fds(connection, [b"."], [0, 1, 2])
    request = {"args": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ), "timeout_s": 900}
    connection.sendall(json.dumps(request).encode() + b"\n")
    sys.exit(int(connection.recv(8)))
