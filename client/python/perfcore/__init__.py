"""The client of perfcored. It needs only the standard library; docs/python.md is its manual."""

from perfcore.client import Client, DirectEvent, Event, Subscription
from perfcore.connection import Error
from perfcore.counts import Count, Reading
from perfcore.emulator import Emulator
from perfcore.region import RegionCounter

__all__ = [
    "Client",
    "Count",
    "DirectEvent",
    "Emulator",
    "Error",
    "Event",
    "Reading",
    "RegionCounter",
    "Subscription",
]
