"""Counts regions of the calling thread's own code, straight through the kernel."""

from __future__ import annotations

import errno
import fcntl
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from perfcore.client import Client, DirectEvent
from perfcore.closing import Closing
from perfcore.connection import Error
from perfcore.counts import Count

# PERF_EVENT_IOC_ENABLE and _DISABLE. Some architectures have a bit for an ioctl that takes no argument.
_ENABLE = 0x2400 | (1 << 29 if os.uname().machine.startswith(("mips", "ppc", "sparc")) else 0)
_DISABLE = _ENABLE + 1


class RegionCounter(Closing):
    """A group of events that counts the thread that made it, within `measure()`.

    The daemon only opens the events, which takes `direct = true` in the user's [[access]] entry. With no
    `client` it connects for the moment.
    """

    def __init__(self, *events: str, client: Client | None = None) -> None:
        if not events or len(set(events)) < len(events):
            raise Error(errno.EINVAL, "A region counter needs one or more events, each given once.")
        self._events = events
        self._process = os.getpid()
        self._thread = threading.current_thread()
        self._depth = 0
        self._words = struct.Struct(
            f"{3 + len(events)}Q"
        )  # The number of events, both times, and each value.
        self._at_reset = (0,) * (3 + len(events))
        self._members: list[DirectEvent] = []
        with ExitStack() as connection, ExitStack() as on_failure:
            on_failure.callback(self.close)
            daemon = client or connection.enter_context(Client())
            for event in events:
                leader = self._members[0] if self._members else None
                self._members.append(
                    daemon.open_direct(
                        event,
                        pid=threading.get_native_id(),
                        leader=leader,
                        disabled=leader is None,
                        read_format=["time_enabled", "time_running", "group"],
                    )
                )
            on_failure.pop_all()

    def close(self) -> None:
        for member in reversed(self._members):
            member.close()

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Counts until the end of the `with`, or of the outermost one."""
        if (os.getpid(), threading.current_thread()) != (self._process, self._thread):
            raise Error(
                errno.EINVAL, "A region counter counts only the thread that made it. Make one in each thread."
            )
        leader = self._leader()
        self._depth += 1
        try:
            fcntl.ioctl(leader, _ENABLE)
            yield
        finally:
            self._depth -= 1
            # A child of fork shares the events, and must not stop them for its parent.
            if self._depth == 0 and os.getpid() == self._process and not self._members[0].closed:
                fcntl.ioctl(leader, _DISABLE)

    def reset(self) -> None:
        self._at_reset = self._read_words()

    def read(self) -> dict[str, Count]:
        """By event, what all regions since the last reset have counted."""
        words = self._read_words()
        _, enabled, running, *values = (words[nth] - then for nth, then in enumerate(self._at_reset))
        return {
            event: Count(
                value=values[nth],
                time_enabled=enabled,
                time_running=running,
                scaled=(values[nth] * enabled + running // 2) // running if running else None,
                margin=0 if running == enabled > 0 else None,
                state="active" if self._depth else "off",
            )
            for nth, event in enumerate(self._events)
        }

    def _leader(self) -> int:
        if self._members[0].closed:
            raise Error(errno.EBADF, "This region counter is closed. Read it within its `with`.")
        return self._members[0].fileno()

    def _read_words(self) -> tuple[int, ...]:
        data = os.read(self._leader(), self._words.size)
        if not data:
            raise Error(errno.EBUSY, "The pinned group has lost its counters. Free some, or do not pin it.")
        if len(data) < self._words.size:
            raise Error(
                errno.ESRCH,
                "The kernel has broken the group up, as its thread has ended. Read it before that.",
            )
        return self._words.unpack(data)
