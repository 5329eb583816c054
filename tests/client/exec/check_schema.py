"""Holds proto/schema.json against the messages of a real daemon at $PERFCORE_SOCKET.

The daemon is on the manual clock, with a CPU PMU and Grace's; protocol_test.cpp has its configuration. Another,
at $HOST_SOCKET, has the real machine.
"""

import json
import os
import socket
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator  # type: ignore[import]

SOURCE = Path(__file__).parents[3]
SCHEMA = json.loads((SOURCE / "proto/schema.json").read_text())
MS = 10**6


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from objects_in(each)


def closed(schema: Any) -> Any:
    """The published schema allows the keys of later releases. This copy does not, so a missing one shows."""
    copy = json.loads(json.dumps(schema))
    for each in objects_in(copy):
        if each.get("type") == "object" and "properties" in each:
            each["additionalProperties"] = False
    return copy


def validator(name: str = "", schema: Any = SCHEMA) -> Any:
    return Draft202012Validator({"$defs": schema["$defs"], "$ref": f"#/$defs/{name}"} if name else schema)


def request(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


class Recorder:
    """A client that keeps each message, with the name of the definition that describes it."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.lines = connection.makefile(encoding="utf-8")
        self.record: list[tuple[str, Any]] = []

    def exchange(self, line: str) -> Any:
        self.connection.sendall(f"{line}\n".encode())
        while "method" in (message := json.loads(self.lines.readline())):
            self.record += [("", message), (f"{message['method']}.params", message["params"])]
        self.record.append(("", message))
        if "error" in message:
            self.record.append(("error", message["error"]))
        return message

    def __call__(self, method: str, **params: Any) -> Any:
        reply = self.exchange(json.dumps(request(method, **params)))
        assert "result" in reply, reply
        self.record += [("", request(method, **params)), (f"{method}.params", params)]
        self.record.append((f"{method}.result", reply["result"]))
        return reply["result"]


def use_every_method(call: Recorder) -> None:
    call("hello")
    call("list")
    call("emulator.set_rate", event="instructions", per_second=1e9)
    call("emulator.run_task", pid=7, cpu=0, mode="user")
    options = dict.fromkeys(["disabled", "pinned", "exclusive", "inherit", "enable_on_exec"], False)
    sampler = call("open", event="instructions", pid=7, cpu=None, sample_period=1000, **options)["handle"]
    call("open", event="cycles", pid=7, leader=sampler, exclude=["hv"])
    call("emulator.advance", ns=9 * MS)
    call("set_period", handle=sampler, sample_period=10**6)
    call("refresh", handle=sampler, overflows=1)
    call("emulator.advance", ns=9 * MS)
    call("emulator.fork", pid=7, child=8)
    call("emulator.exec", pid=8)
    call("emulator.exit", pid=8)
    call("cpus")
    call("machine")
    call("emulator.cgroup", cgroup="a", pid=7)
    call("cgroups")
    call("close", **call("open", event="cycles", cpu=0, cgroup="a"))
    call("emulator.cgroup", cgroup="/", pid=7)
    call("emulator.remove_cgroup", cgroup="a")

    withdrawn = call("resolve", event="nvidia_scf_pmu/socket_0_dl_rsp/")["matches"][0]["event"]
    events = [withdrawn] + [f"nvidia_scf_pmu_0/event={n}/" for n in range(1, 6)]
    handles = [call("open", event=event)["handle"] for event in events]
    call("read", handles=handles)
    call("pending", handles=handles)
    subscription = call("subscribe", handles=handles, interval=100 * MS, group=True)["subscription"]
    call("emulator.advance", ns=100 * MS)
    call("unsubscribe", subscription=subscription)
    call("unsubscribe", **call("publish", handles=handles, interval=100 * MS))
    call("emulator.fault", kind="stall", ns=1000 * MS)
    call("read", handles=handles, group=False)
    call("stats")
    call("status")
    call("takeover")
    call("emulator.truth", event=withdrawn, cpu=0)
    call("emulator.inspect", pmu="nvidia_scf_pmu_0")
    call("emulator.inspect", model="scf_1")
    call("registers", pmu="nvidia_scf_pmu_0")
    call("emulator.access", model="scf_1", register="0xe00", width=32)
    call("emulator.access", pmu="nvidia_scf_pmu_1", register=0, value=5)
    for method in "disable", "enable", "reset":
        call(method, handle=handles[0], group=True)
    call("close", handle=handles[0])


def provoke_every_error(recorder: Recorder) -> None:
    for line in "{", "{}", "[" * 40:
        recorder.exchange(line)
    for message in request("shake"), request("close"), request("open", event="node-loads"):
        recorder.exchange(json.dumps(message))
    filtered = request("open", event="cycles", filter="fd == 1")
    recorder.record.append(("", filtered))
    recorder.exchange(json.dumps(filtered))
    batch = [request("hello"), request("close", handle=999)]
    recorder.record.append(("", batch))
    recorder.exchange(json.dumps(batch))


class Schema(unittest.TestCase):
    daemon: Recorder

    @classmethod
    def setUpClass(cls) -> None:
        connection = cls.enterClassContext(socket.socket(socket.AF_UNIX))
        connection.connect(os.environ["PERFCORE_SOCKET"])
        cls.daemon = Recorder(connection)
        use_every_method(cls.daemon)
        provoke_every_error(cls.daemon)
        with socket.socket(socket.AF_UNIX) as to_host:
            to_host.connect(os.environ["HOST_SOCKET"])
            host = Recorder(to_host)
            host("open_direct", event="page-faults:u", pid=os.getpid(), read_format=["id"], rdpmc=True)
            cls.daemon.record += host.record

    def real(self, name: str) -> Any:
        return next(message for each, message in self.daemon.record if each == name)

    def test_it_is_a_json_schema(self) -> None:
        Draft202012Validator.check_schema(SCHEMA)

    def test_real_messages_are_valid_and_have_no_other_keys(self) -> None:
        strict = closed(SCHEMA)
        for name, message in self.daemon.record:
            with self.subTest(name):
                validator(name, strict).validate(message)

    def test_every_message_key_and_error_code_is_real(self) -> None:
        record = self.daemon.record
        defined = {name for name in SCHEMA["$defs"] if name.endswith((".params", ".result"))}
        self.assertEqual({name for name, _ in record} - {"", "error"}, defined)
        keys = {key for each in objects_in(SCHEMA) for key in each.get("properties", {})}
        self.assertEqual(
            keys - {key for _, message in record for each in objects_in(message) for key in each}, set()
        )
        codes = {message["code"] for name, message in record if name == "error"}
        self.assertEqual(codes, set(SCHEMA["$defs"]["error"]["properties"]["code"]["enum"]))

    def test_the_reference_names_every_method_and_key(self) -> None:
        pages = "".join(
            (SOURCE / f"docs/{page}.md").read_text() for page in ("protocol", "emulator", "testing")
        )
        names = {key for each in objects_in(SCHEMA) for key in each.get("properties", {})}
        names |= {name.removesuffix(".params") for name in SCHEMA["$defs"] if name.endswith(".params")}
        self.assertEqual({name for name in names if f"`{name}`" not in pages}, set())

    def test_it_and_the_daemon_reject_wrong_requests(self) -> None:
        for wrong in (
            request("shake"),
            request("hello", loudly=True),
            request("hello") | {"jsonrpc": "1.0"},
            request("open"),
            {"jsonrpc": "2.0", "id": 1, "method": "open"},
            request("open", event=5),
            request("open", event="cycles", cpu=-2),
            request("open", event="cycles", exclude=["root"]),
            request("open", event="cycles", pinned=1),
            request("read", handles=1),
            request("read", handles=["1"]),
            request("refresh", handle=1, overflows=0),
            request("emulator.advance", ns=1.5),
            request("emulator.fault", kind="flood"),
            request("emulator.access", model="scf_1", register="e00"),
        ):
            with self.subTest(wrong):
                self.assertFalse(validator().is_valid(wrong))
                self.assertIn("error", self.daemon.exchange(json.dumps(wrong)))

    def test_it_rejects_spoilt_answers(self) -> None:
        samples = {
            name: self.real(name) for name in ("error", "hello.result", "sample.params", "lost.params")
        }
        samples["count"] = self.real("read.result")["counts"][0]
        samples["pmu"] = self.real("list.result")["pmus"][0] | {"events": []}
        for name, message in samples.items():
            self.assertTrue(validator(name).is_valid(message | {"from_a_later_release": 1}))
            for key in message.keys() - {"identifier"}:
                with self.subTest(name=name, key=key):
                    self.assertFalse(validator(name).is_valid(message | {key: [-1]}))
                    self.assertFalse(
                        validator(name).is_valid({k: message[k] for k in message.keys() - {key}})
                    )
        for change in {"value": -1}, {"value": 2**64}, {"value": 0.5}, {"state": "on"}, {"flags": ["odd"]}:
            self.assertFalse(validator("count").is_valid(samples["count"] | change))
        notification = {"jsonrpc": "2.0", "method": "reading", "params": self.real("reading.params")}
        self.assertTrue(validator().is_valid(notification))
        self.assertFalse(validator().is_valid(notification | {"method": "lost"}))
        self.assertFalse(
            validator().is_valid({"jsonrpc": "2.0", "id": 1, "result": {}, "error": samples["error"]})
        )


unittest.main()
