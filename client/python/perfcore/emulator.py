"""An emulated machine of one's own, for tests."""

from __future__ import annotations

import errno
import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path
from subprocess import PIPE

from perfcore.client import Client
from perfcore.connection import Error
from perfcore.counts import nanoseconds

# The shell ends the daemon at a line or at the end of its input, so also if this process is killed.
_KEEPER = '"$@" & exec >&-; read _; kill $!; wait; rm -rf "$0"'


def _end(keeper: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # A child of fork leaves its parent's daemon alone.
        keeper.communicate(b"\n")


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
        if not shutil.which(program):
            raise Error(
                errno.ENOENT, f"There is no program '{program}'. Install perfcored, or give its path."
            )
        folder = Path(tempfile.mkdtemp(prefix="perfcore-"))
        self.socket = folder / "socket"
        (folder / "config.toml").write_text(config, encoding="utf-8")
        command = [program, "--private", "--emulate", machine, "--socket", self.socket]
        command += ["--config", folder / "config.toml", "--clock", "manual" if manual_clock else "real"]
        with (folder / "log").open("wb") as log:
            keeper = subprocess.Popen(
                ["/bin/sh", "-c", _KEEPER, folder, *command], stdin=PIPE, stdout=PIPE, stderr=log
            )
        self._end_daemon = weakref.finalize(self, _end, keeper, os.getpid())
        try:
            if keeper.stdout is None or not keeper.stdout.readline():
                raise Error(errno.EINVAL, (folder / "log").read_text("utf-8", errors="replace").strip())
            super().__init__(self.socket)
        except BaseException:
            self._end_daemon()
            raise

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
