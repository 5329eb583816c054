"""The fixture `perfcore_emulator`. pytest loads this by itself once the package is installed."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from perfcore.emulator import Emulator


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--perfcored", default="perfcored", help="the daemon that perfcore_emulator runs")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "perfcore(machine, config='', manual_clock=True): the machine of perfcore_emulator"
    )


@pytest.fixture
def perfcore_emulator(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Emulator]:
    """A new emulated machine, whose socket is in $PERFCORE_SOCKET for the code under test."""
    mark = request.node.get_closest_marker("perfcore") or pytest.mark.perfcore
    with Emulator(
        *mark.args, **{"program": request.config.getoption("perfcored"), **mark.kwargs}
    ) as emulator:
        monkeypatch.setenv("PERFCORE_SOCKET", str(emulator.socket))
        yield emulator
