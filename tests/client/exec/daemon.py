"""Sends requests to the daemon at $PERFCORE_SOCKET. As a program: daemon.py METHOD PARAMS."""

import json
import os
import socket
import sys
from typing import Any


def call(method: str, **params: Any) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["PERFCORE_SOCKET"])
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        connection.sendall(json.dumps(request).encode() + b"\n")
        reply = json.loads(connection.makefile().readline())
    assert "result" in reply, reply
    return reply["result"]


if __name__ == "__main__":
    call(sys.argv[1], **json.loads(sys.argv[2]))
