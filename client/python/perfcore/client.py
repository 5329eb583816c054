"""A connection to the daemon, and what it can open."""

from __future__ import annotations

import errno
import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from perfcore.closing import Closing
from perfcore.connection import Connection, Error, Message
from perfcore.counts import Count, Reading, count_from, nanoseconds

PROTOCOL = 1


class Client(Closing):
    """One connection, for one thread at a time. Its events end with it.

    The socket is by default $PERFCORE_SOCKET, or else the system daemon's. A daemon that is silent for
    `patience` seconds during a call is taken for dead.
    """

    def __init__(self, socket: str | os.PathLike[str] | None = None, *, patience: float = 30) -> None:
        path = os.fspath(socket or os.environ.get("PERFCORE_SOCKET") or "/run/perfcored/perfcored.sock")
        self._connection = Connection(path, patience)
        try:
            if (spoken := self.call("hello")["protocol"]) != PROTOCOL:
                raise Error(
                    errno.EPROTONOSUPPORT,
                    f"perfcored at '{path}' speaks protocol {spoken} and this package speaks {PROTOCOL}. "
                    "Upgrade the older.",
                )
        except BaseException:
            self._connection.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def call(self, method: str, /, **params: Any) -> Message:
        """Any method of the protocol."""
        return self._connection.call(method, params)

    def open(
        self,
        event: str,
        *,
        pid: int | None = None,
        cpu: int | None = None,
        leader: Event | None = None,
        **options: Any,
    ) -> Event:
        """An event that the daemon runs. With no `pid` it counts a whole CPU, whatever runs there.

        `options` are the other parameters of the protocol's `open`, such as `disabled=True`.
        """
        handle = self._handles_of([leader])[0] if leader else None
        opened = self.call("open", event=event, pid=pid, cpu=cpu, leader=handle, **options)
        _pass_on_warning(opened)
        return Event(self, opened["handle"])

    def open_direct(
        self,
        event: str,
        *,
        pid: int | None = None,
        cpu: int | None = None,
        leader: DirectEvent | None = None,
        **options: Any,
    ) -> DirectEvent:
        """The kernel's own descriptor for a counting event. It outlives this client."""
        params = {"event": event, "pid": pid, "cpu": cpu, "leader": leader.id if leader else None, **options}
        opened = self._connection.call("open_direct", params, leader.fileno() if leader else None)
        direct = DirectEvent(self._connection.take_descriptor(), opened["id"])
        _pass_on_warning(opened)
        return direct

    def read(self, events: Iterable[Event]) -> list[Count]:
        """The counts, from one request."""
        return [count_from(each) for each in self.call("read", handles=self._handles_of(events))["counts"]]

    def subscribe(self, events: Iterable[Event], seconds: float) -> Subscription:
        started = self.call("subscribe", handles=self._handles_of(events), interval=nanoseconds(seconds))
        return Subscription(self._connection, started["subscription"], seconds)

    def next_notification(self, timeout: float) -> Message | None:
        """The oldest `sample` or `lost`, with its `method` and `params`, or None after `timeout` seconds."""
        return self._connection.notification(lambda each: bool(each["method"] != "reading"), timeout)

    def _handles_of(self, events: Iterable[Event]) -> list[int]:
        # Another connection uses the same numbers for other events, so a mix-up would give a wrong count.
        events = list(events)
        if any(event.client is not self for event in events):
            raise Error(errno.EBADF, "This event belongs to another client. Use the one that opened it.")
        return [event.handle for event in events]


class Event(Closing):
    def __init__(self, client: Client, handle: int) -> None:
        self.client = client
        self.handle = handle

    def enable(self, *, group: bool = False) -> None:
        self.client.call("enable", handle=self.handle, group=group)

    def disable(self, *, group: bool = False) -> None:
        self.client.call("disable", handle=self.handle, group=group)

    def reset(self, *, group: bool = False) -> None:
        self.client.call("reset", handle=self.handle, group=group)

    def read(self) -> Count:
        return self.client.read([self])[0]

    def close(self) -> None:
        with suppress(Error):  # Either way the daemon holds it no more.
            self.client.call("close", handle=self.handle)


class DirectEvent(io.FileIO):
    """An event's descriptor, as from perf_event_open. `id` is the kernel's for it."""

    def __init__(self, descriptor: int, event_id: int) -> None:
        super().__init__(descriptor)
        self.id = event_id


class Subscription(Closing):
    """Iterating gives each reading as it comes, until this is closed."""

    def __init__(self, connection: Connection, number: int, seconds: float) -> None:
        self._connection = connection
        self._number = number
        self._seconds = seconds
        self._is_closed = False

    def next_reading(self, timeout: float) -> Reading | None:
        message = self._connection.notification(self._is_ours, timeout)
        if message is None:
            return None
        params = message["params"]
        return Reading(params["timestamp"], params["missed"], [count_from(each) for each in params["counts"]])

    def __iter__(self) -> Iterator[Reading]:
        while not self._is_closed:
            reading = self.next_reading(self._seconds + self._connection.patience)
            if reading is None:
                raise Error(
                    errno.ETIMEDOUT, "No reading has come. Its events may be closed, or the clock manual."
                )
            yield reading

    def close(self) -> None:
        self._is_closed = True
        with suppress(Error):
            self._connection.call("unsubscribe", {"subscription": self._number})
            while self.next_reading(0):
                pass

    def _is_ours(self, message: Message) -> bool:
        return bool(message["params"].get("subscription") == self._number)


def _pass_on_warning(opened: Message) -> None:
    if "warning" in opened:
        warnings.warn(opened["warning"], RuntimeWarning, stacklevel=3)
