"""The Python package. $PERFCORE_SOCKET is a daemon of the real machine, and perfcored is on the PATH."""

from __future__ import annotations

import errno
import mmap
import os
import re
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import perfcore
from perfcore import Emulator

SOURCE = Path(__file__).parents[3]
HIT = "uncore_l3c_0/read_hit/"


def touch(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def state_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_an_event_counts_and_ends_with_its_scope(perfcore_emulator: Emulator) -> None:
    perfcore_emulator.set_rate("instructions", 1000)
    with perfcore.Client() as client, client.open("instructions", disabled=True) as event:
        assert event.read().scaled is None
        event.enable()
        perfcore_emulator.advance(2)
        event.disable()
        perfcore_emulator.advance(1)
        assert event.read() == perfcore.Count(2000, 2 * 10**9, 2 * 10**9, 2000, 0, "off")
        assert perfcore_emulator.truth("instructions") == 3000
        event.reset()
        assert event.read().value == 0
        event.close()
        assert [pmu["open_events"] for pmu in client.call("status")["pmus"]] == [0, 0]
    with pytest.raises(perfcore.Error, match="closed") as closed:
        event.read()
    assert closed.value.errno == errno.EBADF


@pytest.mark.perfcore("thunderx2", config="[[policy]]\npmu = 'uncore_l3c_*'\ncounters = 1\n")
def test_the_mark_chooses_the_machine_and_doubts_are_kept(perfcore_emulator: Emulator) -> None:
    events = [perfcore_emulator.open(name) for name in (HIT, "uncore_l3c_0/inv_hit/")]
    perfcore_emulator.advance(1.25)
    perfcore_emulator.call("emulator.fault", kind="suspend")
    perfcore_emulator.advance(0.75)
    ran, waited = perfcore_emulator.read(events)
    assert (ran.flags, ran.margin) == (("gap",), None)
    assert (waited.scaled, waited.state) == (None, "inactive") and waited.reason


def test_subscriptions_and_samples_keep_apart(perfcore_emulator: Emulator) -> None:
    perfcore_emulator.set_rate("instructions", 1000)
    event = perfcore_emulator.open("instructions", sample_period=1500)
    member = perfcore_emulator.open("cycles", leader=event)
    with perfcore_emulator.subscribe([event], 1) as fast, perfcore_emulator.subscribe([member], 2) as slow:
        assert fast.next_reading(0) is None
        for _ in range(2):
            perfcore_emulator.advance(1)
        assert next(iter(slow)).timestamp == 2 * 10**9
        first, second = (next(iter(fast)).counts[0] for _ in range(2))
        assert second.interval and (first.value, second.value, second.interval.scaled) == (1000, 2000, 1000)
    assert list(fast) == []
    sample = perfcore_emulator.next_notification(0)
    assert sample and len(sample["params"]["counts"]) == 2
    assert perfcore_emulator.next_notification(0) is None


@pytest.mark.perfcore("grace")
def test_refusals_and_warnings_come_through(perfcore_emulator: Emulator) -> None:
    with pytest.raises(perfcore.Error, match="branch-misses") as refused:
        perfcore_emulator.open("branch-misses")
    assert refused.value.errno == errno.ENOENT and refused.value.unsupported
    with pytest.warns(RuntimeWarning):
        event = perfcore_emulator.open("nvidia_scf_pmu_0/socket_0_dl_rsp/")
    with perfcore.Client() as other, pytest.raises(perfcore.Error, match="another client"):
        other.read([event])


def test_a_daemon_that_cannot_start_says_why() -> None:
    with pytest.raises(perfcore.Error, match="thunderx2"):
        Emulator("thunderx3")
    with pytest.raises(perfcore.Error, match="config.toml:1"):
        Emulator(config="mux =")
    with pytest.raises(perfcore.Error, match="Install perfcored"):
        Emulator(program="/nonexistent")
    with pytest.raises(perfcore.Error, match="Start perfcored"):
        perfcore.Client("/nonexistent")


@pytest.mark.parametrize(
    "ending, code", [(signal.SIGKILL, errno.ECONNRESET), (signal.SIGSTOP, errno.ETIMEDOUT)]
)
def test_a_lost_daemon_fails_every_later_call(perfcore_emulator: Emulator, ending: int, code: int) -> None:
    pid = perfcore_emulator.call("status")["pid"]
    with perfcore.Client(patience=2) as client, client.open("cycles") as event:
        os.kill(pid, ending)
        wait_until(lambda: state_of(pid) in "TZ")
        for _ in range(2):
            with pytest.raises(perfcore.Error) as lost:
                event.read()
            if ending == signal.SIGSTOP:
                os.kill(pid, signal.SIGCONT)
            assert lost.value.errno == code


def test_the_emulator_leaves_nothing_behind() -> None:
    with Emulator() as emulator:
        pid = emulator.call("status")["pid"]
    assert not Path(f"/proc/{pid}").exists() and not emulator.socket.parent.exists()


def test_the_emulator_outlives_a_child_of_fork_and_not_its_owner() -> None:
    program = """
import os, sys, perfcore
emulator = perfcore.Emulator()
if os.fork() == 0:
    sys.exit()
os.wait()
print(perfcore.Client(emulator.socket).call("status")["pid"], emulator.socket.parent, flush=True)
os._exit(0)
"""
    pid, folder = subprocess.check_output([sys.executable, "-B", "-c", program], text=True).split()
    wait_until(lambda: state_of(int(pid)) == "Z" and not Path(folder).exists())


def test_a_region_counts_its_own_scopes_and_thread() -> None:
    descriptors = len(os.listdir("/proc/self/fd"))
    with perfcore.RegionCounter("task-clock:u", "page-faults:u") as counter:
        assert counter.read()["page-faults:u"].scaled is None
        for _ in range(2):
            with counter.measure():
                with counter.measure():
                    pass
                touch(300)
            touch(300)
        faults = counter.read()["page-faults:u"]
        assert faults.scaled == faults.value == pytest.approx(615, abs=15) and faults.margin == 0
        counter.reset()
        assert counter.read()["page-faults:u"].time_enabled == 0
        with ThreadPoolExecutor() as pool, pytest.raises(perfcore.Error, match="each thread"):
            pool.submit(counter.measure().__enter__).result()
    with pytest.raises(perfcore.Error, match="closed"):
        counter.read()
    with pytest.raises(perfcore.Error, match="Did you mean"):
        perfcore.RegionCounter("task-clock:u", "page-fault")
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_a_direct_event_is_the_kernels() -> None:
    with perfcore.Client() as client:
        event = client.open_direct("page-faults:u", pid=threading.get_native_id(), read_format=["id"])
    with event:
        touch(300)
        faults, event_id = struct.unpack("2Q", event.read(16))
        assert faults >= 300 and event_id == event.id and not os.get_inheritable(event.fileno())


def test_the_manuals_examples_run(tmp_path: Path) -> None:
    region, through_daemon, test = re.findall(
        r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.DOTALL
    )

    def output_of(text: str, *runner: str) -> str:
        (tmp_path / "test_example.py").write_text(text)
        return subprocess.check_output(
            [sys.executable, "-B", *runner, "test_example.py"], cwd=tmp_path, text=True
        )

    assert re.fullmatch(r"[1-9]\d* faults in [1-9]\d* ns\n", output_of(region))
    assert "1 passed" in output_of(test, "-m", "pytest", "-p", "perfcore.pytest_plugin")
    with Emulator("thunderx2", manual_clock=False) as emulator, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PERFCORE_SOCKET", str(emulator.socket))
        assert re.fullmatch(r"([1-9]\d* \+- 0\n){3}", output_of(through_daemon))


def test_it_has_the_daemons_version() -> None:
    with perfcore.Client() as client:
        assert (
            f'version = "{client.call("hello")["version"]}"'
            in (SOURCE / "client/python/pyproject.toml").read_text()
        )
