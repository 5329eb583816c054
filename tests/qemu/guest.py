"""A QEMU guest that tests drive from outside, where checking is quick: software emulation is not."""

import json
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import initramfs
from initramfs import ARM64_ROOTS, Files, built

PATIENCE = 300
"""Seconds to wait for anything. Only a failure takes so long."""

T = TypeVar("T")

# With a thread for each CPU, QEMU 7.2 can run code that the kernel has just patched out.
_X86_64 = "qemu-system-x86_64 -M q35 -accel tcg,thread=single -cpu max -smp 2"
# With -icount the PMU counts instructions, one each nanosecond. Two CPUs would take turns too slowly for rotation.
_ARM64 = "qemu-system-aarch64 -M virt -icount shift=0,sleep=off -cpu cortex-a57 -smp 1"


def wait_for(condition: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what}.")
        time.sleep(0.1)
    return result


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Line:
    """A stream of lines to one of QEMU's character devices."""

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair()
        self._ours.settimeout(PATIENCE)
        self._reader = self._ours.makefile("r", errors="replace", newline="\n")

    def send(self, line: str) -> None:
        self._ours.sendall(line.encode() + b"\n")

    def receive(self) -> str:
        if not (line := self._reader.readline()):
            raise EOFError("The guest has ended.")
        return line

    def close(self) -> None:
        self._reader.close()
        self._ours.close()


class Guest(ExitStack):
    """A booted q35 machine with two CPUs, or an arm64 one with one. perfcored, perfcore and `programs` are in /opt/bin.

    `options` go to QEMU. `modules` can be loaded with `modprobe`. `host_usr` mounts this machine's /usr, read
    only. `init` is shell text for process 1 to end with, such as an `exec` of systemd. `launcher` is
    a command that runs QEMU, whose command line follows it.
    """

    def __init__(
        self,
        *,
        options: Sequence[str] = (),
        kernel_options: str = "",
        modules: Sequence[str] = (),
        programs: Sequence[Path] = (),
        files: Files | None = None,
        host_usr: bool = False,
        init: str = "wait",
        launcher: Sequence[str] = (),
    ) -> None:
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="perfcore-guest-")))
        boot = f"offer_shell\n{init}\n"
        if host_usr:
            modules = [*modules, "9pnet_virtio", "9p"]
            options = [*options, "-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on"]
            boot = (
                ". /modules/9pnet_virtio\n. /modules/9p\n"
                f"mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 usr /usr\n{boot}"
            )
        image = initramfs.pack(
            folder,
            [built("perfcored"), built("perfcore"), *programs],
            modules,
            {**(files or {}), "/boot.sh": boot},
        )

        self._console = folder / "console"
        self._shell, self._monitor = Line(), Line()
        self.spare_port = Line()
        """The guest's /dev/ttyS2."""
        lines = {"shell": self._shell, "spare": self.spare_port, "monitor": self._monitor}
        command = ["setpriv", "--pdeathsig", "KILL", *launcher, *(_ARM64 if ARM64_ROOTS else _X86_64).split()]
        command += ["-m", "1G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        command += ["-kernel", str(initramfs.kernel_image()), "-initrd", str(image)]
        console = "ttyAMA0" if ARM64_ROOTS else "ttyS0"
        command += [
            "-append",
            f"console={console} quiet panic=-1 no_timer_check mitigations=off {kernel_options}",
        ]
        for name, line in lines.items():
            command += ["-chardev", f"socket,id={name},fd={line.theirs.fileno()}"]
            self.callback(line.close)
        command += ["-serial", f"file:{self._console}"]
        if ARM64_ROOTS:
            command += ["-device", "pci-serial-4x,chardev2=shell,chardev3=spare"]
        else:
            command += ["-serial", "chardev:shell", "-serial", "chardev:spare"]
        command += ["-mon", "monitor,mode=control", *options]
        qemu = self.enter_context(
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[line.theirs.fileno() for line in lines.values()]
            )
        )
        self.callback(qemu.terminate)
        for line in lines.values():
            line.theirs.close()
        try:
            self._read_until("ready")
            self.qmp("qmp_capabilities")
        except BaseException:
            self.close()
            raise

    def attempt(self, script: str) -> Outcome:
        """Runs shell text as root, up to its first failure. What it leaves running must redirect its output."""
        self._shell.send(
            f"(set -e; eval {shlex.quote(script)}) </dev/null 2>/.err; s=$?; echo; echo @@out; "
            "[ ! -s /.err ] || cat /.err; echo; echo @@err; echo $s"
        )
        out, err = self._read_until("@@out"), self._read_until("@@err")
        return Outcome(int(self._shell.receive()), out, err)

    def run(self, script: str) -> str:
        """The output of shell text that must succeed."""
        outcome = self.attempt(script)
        if outcome.status != 0:
            raise AssertionError(f"{script!r} ended with {outcome}")
        return outcome.out

    def write(self, path: str, text: str) -> None:
        self.run(f"printf %s {shlex.quote(text)} >{shlex.quote(path)}")

    def modprobe(self, module: str) -> None:
        self.run(f". /modules/{module}")

    def qmp(self, command: str, **arguments: Any) -> Any:
        self._monitor.send(json.dumps({"execute": command, "arguments": arguments}))
        while True:
            reply = json.loads(self._monitor.receive())
            if "error" in reply:
                raise AssertionError(f"QEMU refused {command}: {reply['error']}")
            if "return" in reply:
                return reply["return"]

    def console(self) -> str:
        return self._console.read_text(errors="replace") if self._console.exists() else ""

    def _read_until(self, marker: str) -> str:
        text = ""
        try:
            while (line := self._shell.receive()) != marker + "\n":
                text += line
        except (EOFError, OSError) as error:
            raise AssertionError(f"No answer after {text!r}. The console says:\n{self.console()}") from error
        return text.strip()
