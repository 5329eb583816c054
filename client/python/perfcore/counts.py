"""Counts, as docs/protocol.md describes them. Times are in nanoseconds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Count:
    value: int
    time_enabled: int
    time_running: int
    scaled: int | None
    """The estimate for the whole enabled time, or None if the event never ran."""
    margin: int | None
    """The half-width of a 95% interval around `scaled`, or None if it is unknown."""
    state: str
    reason: str = ""
    flags: tuple[str, ...] = ()
    interval: Count | None = None
    """In a subscription's reading, the part since the reading before."""


@dataclass(frozen=True)
class Reading:
    timestamp: int
    missed: int
    """The intervals that are folded into this one, because the reader or the daemon was late."""
    counts: list[Count]


def count_from(message: dict[str, Any]) -> Count:
    interval = message.get("interval")
    return Count(
        value=message["value"],
        time_enabled=message["time_enabled"],
        time_running=message["time_running"],
        scaled=message["scaled"],
        margin=message["margin"],
        state=message["state"],
        reason=message.get("reason", ""),
        flags=tuple(message.get("flags", ())),
        interval=count_from({**message, **interval, "interval": None}) if interval else None,
    )


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)
