"""A guest whose PMUs are the emulator's models, and what those models know: the truth and their write logs."""

import json
import shutil
import socket
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from guest import Guest
from initramfs import BIN_DIR, Files

PRELOAD = "lib/perfcore/libperfcore-preload.so"


class Models(ExitStack):
    """`perfcored --emulate MACHINE --qemu`, with one CPU and one NUMA node in the guest for each socket."""

    def __init__(
        self,
        machine: str,
        *,
        sockets: int,
        modules: Sequence[str],
        clock: str = "real",
        kernel_options: str = "",
        programs: Sequence[Path] = (),
        files: Files | None = None,
    ) -> None:
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="perfcore-models-")))
        (folder / "quiet.toml").write_text('[daemon]\nlog_level = "warning"\n')
        launcher = [str(BIN_DIR / "perfcored"), "--emulate", machine, "--clock", clock]
        launcher += ["--config", str(folder / "quiet.toml"), "--socket", str(folder / "socket"), "--qemu"]
        options = ["-smp", f"2,sockets={sockets}"]
        for node in range(sockets):
            options += ["-object", f"memory-backend-memfd,id=ram{node},size={1024 // sockets}M"]
            options += ["-numa", f"node,memdev=ram{node},cpus={node if sockets > 1 else '0-1'}"]
        self.guest = self.enter_context(
            Guest(
                launcher=launcher,
                options=options,
                # The HPET is this machine's clock, which the models keep time by. The TSC's rate is a guess.
                kernel_options=f"clocksource=hpet tsc=unstable {kernel_options}",
                modules=modules,
                programs=[Path(shutil.which("perf") or "perf"), *programs],
                files={f"/opt/{PRELOAD}": BIN_DIR.parent / PRELOAD, **(files or {})},
            )
        )
        connection = self.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(folder / "socket"))
        self._stream = self.enter_context(connection.makefile("rw"))

    def ask(self, method: str, **params: Any) -> Any:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=self._stream)
        self._stream.flush()
        return json.loads(self._stream.readline())

    def call(self, method: str, **params: Any) -> Any:
        reply = self.ask(method, **params)
        if "error" in reply:
            raise AssertionError(f"The emulator refused {method}: {reply['error']}")
        return reply["result"]

    def inspect(self, pmu: str) -> Any:
        return self.call("emulator.inspect", pmu=pmu)

    def advance(self, names: Sequence[str]) -> list[int]:
        """Lets 10 ms pass on the manual clock, and returns how often each event has happened in it."""
        before = [self.call("emulator.truth", event=name)["count"] for name in names]
        self.call("emulator.advance", ns=10_000_000)
        after = [self.call("emulator.truth", event=name)["count"] for name in names]
        assert all(new > old for old, new in zip(before, after, strict=True))
        return [new - old for old, new in zip(before, after, strict=True)]

    def count_with(
        self,
        command: str,
        names: Sequence[str],
        in_guest: str = "",
        meanwhile: Callable[[], None] = lambda: None,
    ) -> tuple[list[int], list[list[str]], str]:
        """Runs a `stat` for one advance. Returns the truth, the rows, and all that it printed."""
        self.guest.run(f"""
            rm -f /tmp/started /tmp/go /tmp/done
            ({command} stat -a -x, -e {in_guest or ",".join(names)} -- \
                sh -c 'touch /tmp/started; until [ -e /tmp/go ]; do sleep 0.1; done' || true; touch /tmp/done) >/tmp/out 2>&1 &
            until [ -e /tmp/started ] || [ -e /tmp/done ]; do sleep 0.1; done""")
        truth = self.advance(names)
        meanwhile()
        text = self.guest.run("touch /tmp/go; until [ -e /tmp/done ]; do sleep 0.1; done; cat /tmp/out")
        return truth, [line.split(",") for line in text.splitlines() if ",," in line and line[0] != "#"], text


def busiest_window(times: Sequence[int], nanoseconds: int) -> int:
    """The most writes in any window of that length, both ends included."""
    return max(
        (bisect_right(times, time + nanoseconds) - first for first, time in enumerate(times)), default=0
    )
