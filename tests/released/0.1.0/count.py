#!/usr/bin/env python3
"""Counts an event system-wide for a while, on each PMU and CPU that it stands for.

PERFCORE_SOCKET=/tmp/perfcored.sock examples/count.py uncore_dmc/data_transfers/ 1.5
"""

import argparse
import itertools
import json
import os
import socket
import sys
import time
from typing import Any

Message = dict[str, Any]


class RefusalError(Exception):
    """The daemon's sentence, which names the cause and the remedy."""


class Client:
    """Speaks to perfcored. Its events end with the connection."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile(encoding="utf-8")
        self._ids = itertools.count(1)

    def call(self, method: str, **params: object) -> Message:
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method}
        self._connection.sendall(f"{json.dumps(request | {'params': params})}\n".encode())
        for line in self._lines:
            reply = json.loads(line)
            if "error" in reply:
                raise RefusalError(reply["error"]["message"])
            if "result" in reply:  # Anything else is a notification.
                return dict(reply["result"])
        raise ConnectionResetError("The daemon closed the connection.")


def describe(match: Message, count: Message) -> str:
    """A count that never ran is not zero, and a flagged one is not to be trusted."""
    if count["scaled"] is None or count["state"] == "error":
        return f"not counted. {count.get('reason', '')}"
    amount = count["scaled"] * match["scale"]
    text = f"{amount:.2f} {match['unit'] or 'events'} in {count['time_enabled'] / 1e9:.2f} s"
    if count["time_running"] < count["time_enabled"]:
        text += " (estimated)"
    return text + "".join(f" ({flag})" for flag in count.get("flags", []))


def count_event(daemon: Client, event: str, seconds: float) -> None:
    counters = {}
    for match in daemon.call("resolve", event=event)["matches"]:
        if "warning" in match:
            print(match["warning"], file=sys.stderr)
        for cpu in match["cpus"]:
            handle = daemon.call("open", event=match["event"], cpu=cpu)["handle"]
            counters[handle] = match, cpu
    time.sleep(seconds)
    for count in daemon.call("read", handles=list(counters))["counts"]:
        match, cpu = counters[count["handle"]]
        print(f"{match['event']} on CPU {cpu}: {describe(match, count)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("event")
    parser.add_argument("seconds", type=float)
    arguments = parser.parse_args()
    path = os.environ.get("PERFCORE_SOCKET") or "/run/perfcored/perfcored.sock"
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            count_event(Client(connection), arguments.event, arguments.seconds)
    except RefusalError as refusal:
        sys.exit(str(refusal))
    except OSError as error:
        sys.exit(f"Cannot talk to perfcored at {path}: {error}")


if __name__ == "__main__":
    main()
