"""An emulated machine of one's own, for tests."""

from __future__ import annotations

import errno
import os
import subprocess
import tempfile
import weakref
from contextlib import ExitStack
from pathlib import Path

from perfcore.client import Client
from perfcore.connection import Error
from perfcore.counts import nanoseconds


class Emulator(Client):
    """Starts a perfcored with an emulated machine, and is a client of it. Closing it ends that daemon.

    `machine` is a shipped one's name or a file, and `config` is TOML, as in a configuration file. On the manual
    clock, time passes only in `advance`, and counts are exact. Other clients can connect to `socket`.
    """

    def __init__(
        self,
        machine: str | os.PathLike[str] = "generic",
        *,
        config: str = "",
        manual_clock: bool = True,
        program: str | os.PathLike[str] = "perfcored",
    ) -> None:
        with ExitStack() as on_failure:
            folder = Path(on_failure.enter_context(tempfile.TemporaryDirectory(prefix="perfcore-")))
            self.socket = folder / "socket"
            (folder / "config.toml").write_text(config, encoding="utf-8")
            command = [program, "--private", "--emulate", machine, "--socket", self.socket]
            command += ["--config", folder / "config.toml", "--clock", "manual" if manual_clock else "real"]
            with (folder / "log").open("wb") as log:
                try:
                    daemon = subprocess.Popen(
                        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
                    )
                except OSError as error:
                    raise Error(
                        error.errno or errno.EIO,
                        f"Cannot run '{program}': {error.strerror}. Install perfcored, or give its path.",
                    ) from None
            on_failure.enter_context(daemon)
            on_failure.callback(daemon.terminate)
            if daemon.stdout is None or not daemon.stdout.readline():
                daemon.wait()
                raise Error(
                    errno.EINVAL, (folder / "log").read_text(encoding="utf-8", errors="replace").strip()
                )
            super().__init__(self.socket)
            self._end_daemon = weakref.finalize(self, on_failure.pop_all().close)

    def close(self) -> None:
        super().close()
        self._end_daemon()

    def advance(self, seconds: float) -> None:
        self.call("emulator.advance", ns=nanoseconds(seconds))

    def set_rate(self, event: str, per_second: float) -> None:
        self.call("emulator.set_rate", event=event, per_second=per_second)

    def truth(self, event: str, cpu: int | None = None) -> int:
        """What has really happened since the start, whether or not it was counted."""
        return int(self.call("emulator.truth", event=event, cpu=cpu)["count"])
