"""The real perfcored in a guest, and a connection to it through the spare serial port."""

import json
from contextlib import AbstractContextManager
from typing import Any

from guest import Guest, wait_for

COMMAND = "perfcored --config /etc/daemon.toml --socket /run/socket"


class Daemon(AbstractContextManager["Daemon"]):
    def __init__(self, guest: Guest, config: str) -> None:
        self._guest = guest
        guest.write("/etc/daemon.toml", config)
        self.pid = self._start("")
        guest.run("exec 7<>/dev/ttyS2; socat -t 0 FD:7 UNIX-CONNECT:/run/socket >/dev/null 2>&1 &")
        self._running = True

    def _start(self, options: str) -> str:
        return self._guest.run(f"""
            rm -f /run/status /run/log
            sh -c '{COMMAND} {options} 9>&- & echo $! >/run/pid
                   wait $!; echo $? >&9' >/run/log 2>&1 9>/run/status &
            until grep -qs Serving /run/log; do
                if [ -s /run/status ]; then cat /run/log; exit 1; fi
                sleep 0.1
            done
            cat /run/pid""")

    def take_over(self) -> None:
        old, self.pid = self.pid, self._start("--takeover")
        wait_for(lambda: self._guest.attempt(f"kill -0 {old}").status != 0, "the old daemon to end")

    def __exit__(self, *exception: object) -> None:
        if self._running and (status := self.stop("TERM")) != 0:
            raise AssertionError(f"perfcored ended with {status}:\n{self.log()}")

    def stop(self, signal: str) -> int:
        self._running = False
        self._guest.run(f"kill -{signal} {self.pid}")
        return int(wait_for(lambda: self._guest.attempt("cat /run/status").out, "perfcored to end"))

    def reload(self, config: str) -> None:
        reloads = self.log().count("Reloaded")
        self._guest.write("/etc/daemon.toml", config)
        self._guest.run(f"kill -HUP {self.pid}")
        wait_for(lambda: self.log().count("Reloaded") > reloads, "the reload")

    def log(self) -> str:
        return self._guest.run("cat /run/log")

    def call(self, method: str, **params: Any) -> Any:
        port = self._guest.spare_port
        port.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
        reply = json.loads(port.receive())
        if "error" in reply:
            raise AssertionError(f"perfcored refused {method}: {reply['error']}")
        return reply["result"]

    def open(self, event: str, **options: Any) -> int:
        return int(self.call("open", event=event, **options)["handle"])

    def read(self, handle: int) -> Any:
        return self.call("read", handles=[handle])["counts"][0]

    def read_more(self, handle: int) -> Any:
        """Waits for an event to count on, or to fail."""
        before = self.read(handle)["value"]

        def changed() -> Any:
            count = self.read(handle)
            return count if count["value"] > before or count["state"] == "error" else None

        return wait_for(changed, "a count to grow")

    def cpus_of(self, pmu: str) -> Any:
        return next(each["cpus"] for each in self.call("list")["pmus"] if each["name"] == pmu)
