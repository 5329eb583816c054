"""JSON-RPC over the daemon's socket."""

from __future__ import annotations

import array
import errno
import json
import os
import socket
import time
from collections import deque
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]


class Error(OSError):
    """The daemon's refusal, or the lack of a daemon. `errno` has the code, and the text the cause and remedy."""

    def __init__(self, code: int, sentence: str, unsupported: bool = False) -> None:
        super().__init__(code, sentence)
        self.unsupported = unsupported
        """The event is a generic one, such as `cycles`, and this machine has no PMU for it."""

    def __str__(self) -> str:
        return str(self.strerror)


class Connection:
    """Once the socket has failed, every call raises the same Error."""

    def __init__(self, path: str, patience: float) -> None:
        self._path = path
        self.patience = patience
        self._last_id = 0
        self._unread = bytearray()
        self._failure: Error | None = None
        self._notifications: deque[Message] = deque()
        self._descriptors = array.array("i")
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(patience)
        try:
            self._socket.connect(path)
        except OSError as error:
            self._socket.close()
            raise Error(
                error.errno or errno.EINVAL,
                f"Cannot connect to perfcored at '{path}': {error.strerror or error}. "
                "Start perfcored, or name the socket of one that is running.",
            ) from None

    def close(self) -> None:
        self._failure = self._failure or Error(errno.EBADF, "This client is closed. Make a new one.")
        self._socket.close()
        self._drop_descriptors()

    def call(self, method: str, params: Message, descriptor: int | None = None) -> Message:
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self._send(f"{json.dumps(request)}\n".encode(), descriptor)
        while True:
            message = self._receive(self.patience)
            if message is None:
                raise self._fail(errno.ETIMEDOUT, f"did not answer within {self.patience:g} s")
            if "id" not in message:
                self._notifications.append(message)
            elif message["id"] in (self._last_id, None):
                break
            else:
                self._drop_descriptors()  # It answers a call that an exception such as Ctrl-C has ended.
        if error := message.get("error"):
            data = error.get("data", {})
            code = getattr(errno, data.get("errno", ""), errno.EIO)
            raise Error(code, error["message"], data.get("unsupported", False))
        return dict(message["result"])

    def take_descriptor(self) -> int:
        """The one that came with the last answer."""
        if not self._descriptors:
            raise Error(
                errno.EMFILE, "The descriptor did not arrive. Close some files, or raise 'ulimit -n'."
            )
        return self._descriptors.pop()

    def notification(self, is_wanted: Callable[[Message], bool], timeout: float) -> Message | None:
        """The oldest one that is wanted. The others are kept."""
        deadline = time.monotonic() + timeout
        found = next(filter(is_wanted, self._notifications), None)
        if found is not None:
            self._notifications.remove(found)
            return found
        while message := self._receive(max(deadline - time.monotonic(), 0)):
            if "id" in message:
                continue
            if is_wanted(message):
                return message
            self._notifications.append(message)
        return None

    def _send(self, line: bytes, descriptor: int | None) -> None:
        if self._failure:
            raise self._failure
        self._drop_descriptors()
        self._socket.settimeout(self.patience)
        try:
            sent = 0 if descriptor is None else socket.send_fds(self._socket, [line], [descriptor])
            self._socket.sendall(line[sent:])
        except ConnectionError:
            return  # A daemon that turns us away says why first, and that is still there to be read.
        except socket.timeout:
            raise self._fail(errno.ETIMEDOUT, f"took no request for {self.patience:g} s") from None

    def _receive(self, timeout: float) -> Message | None:
        if self._failure:
            raise self._failure
        self._socket.settimeout(timeout)
        while (end := self._unread.find(b"\n")) < 0:
            try:
                data, passed, _, _ = self._socket.recvmsg(
                    1 << 16, socket.CMSG_SPACE(8), socket.MSG_CMSG_CLOEXEC
                )
            except (socket.timeout, BlockingIOError):
                return None
            except ConnectionError:
                data = b""
            if not data:
                raise self._fail(errno.ECONNRESET, "closed the connection")
            self._unread += data
            for _, _, descriptors in passed:
                self._descriptors.frombytes(descriptors)
        line = self._unread[:end]
        del self._unread[: end + 1]
        try:
            return dict(json.loads(line))
        except (TypeError, ValueError):
            raise self._fail(errno.EPROTO, "sent a message that is not JSON-RPC") from None

    def _drop_descriptors(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _fail(self, code: int, what_it_did: str) -> Error:
        self._failure = Error(
            code,
            f"perfcored at '{self._path}' {what_it_did}. Check its log, then connect and open the events again.",
        )
        self.close()
        return self._failure
