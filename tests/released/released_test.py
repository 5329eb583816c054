"""Holds today's programs to what was released.

0.1.0/ is copied from commit d433786, and must not be edited: the files of config/, packaging/ and examples/,
the installed headers, and the conversations of docs/protocol.md and docs/testing.md. Its flags.txt lists
the options of that commit's programs, with `=` after each that takes a value.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
import unittest
from pathlib import Path
from typing import Any, TextIO

OLD = Path(__file__).resolve().parent / "0.1.0"
BIN = Path(os.environ["PERFCORE_BIN_DIR"]).resolve()


def run(program: str, *arguments: str | Path) -> str:
    done = subprocess.run(
        [BIN / program, *arguments], capture_output=True, text=True, timeout=60, check=False
    )
    assert done.returncode == 0, done
    return done.stdout


def files(pattern: str) -> list[Path]:
    found = sorted(OLD.glob(pattern))
    assert found, pattern
    return found


def part_like(old: Any, new: Any) -> Any:
    """Leaves out of an answer the keys that have been added since, which clients ignore."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: part_like(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(part_like, old, new))
    return new


def policies(*options: str | Path) -> str:
    return re.sub(r" +from .*", "", run("perfcored", "--emulate", "thunderx2", "--check", *options))


class Released(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def serve(self, machine: str, clock: str = "manual") -> TextIO:
        os.environ["PERFCORE_SOCKET"] = path = str(self.scratch / "socket")
        command = [str(BIN / "perfcored"), "--private", "--emulate", machine, "--clock", clock]
        daemon = self.enterContext(subprocess.Popen([*command, "--socket", path], stdout=subprocess.PIPE))
        self.addCleanup(daemon.terminate)
        self.assertTrue(daemon.stdout.readline(), "the daemon says when it is ready")
        connection = self.enterContext(socket.socket(socket.AF_UNIX))
        connection.settimeout(60)
        connection.connect(path)
        return self.enterContext(connection.makefile("rw", buffering=1))

    def call(self, wire: TextIO, method: str, params: Any) -> Any:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=wire, flush=True
        )
        reply = json.loads(wire.readline())
        self.assertIn("result", reply)
        return reply["result"]

    def assertHas(self, new: Any, old: Any) -> None:
        self.assertEqual(part_like(old, new), old)

    def assertListsSame(self, machine: str, file: Path) -> None:
        old, built_in = (run("perfcore", "--emulate", each, "list") for each in (file, machine))
        self.assertIn("driver", old)
        self.assertLessEqual(set(old.splitlines()), set(built_in.splitlines()), file)

    def test_the_conversation_of_the_protocol_reference(self) -> None:
        wire = self.serve("generic")
        for line in (OLD / "protocol.txt").read_text().splitlines():
            if line.startswith("-->"):
                print(line[4:], file=wire, flush=True)
            else:
                self.assertHas(json.loads(wire.readline()), json.loads(line[4:]))

    def test_the_conversation_of_the_testing_guide(self) -> None:
        wire, result = self.serve("thunderx2"), None
        for line in (OLD / "testing.txt").read_text().splitlines():
            if line.startswith(">"):
                method, params = line[2:].split(" ", 1)
                result = self.call(wire, method, json.loads(params))
            else:
                self.assertHas(result, json.loads(line[2:]))

    def test_flags(self) -> None:
        for line in (OLD / "flags.txt").read_text().splitlines():
            command, flags = line.split(":")
            text = re.sub(r"\{false\}| (Excludes|Needs):.*", "", run(*command.split(), "--help"))
            offered = {
                name + ("=" if value else "")
                for names, value in re.findall(r"(?m)^ {1,10}(-[\w-]+(?:, *-[\w-]+)*)( [A-Z]+\b)?", text)
                for name in re.split(", *", names)
            }
            self.assertLessEqual(set(flags.split()), offered, command)

    def test_machines(self) -> None:
        for file in files("machines/*.toml"):
            self.assertListsSame(file.stem, file)

    def test_descriptions(self) -> None:
        text = (OLD / "machines/described.toml").read_text()
        for file in files("descriptions/*.toml"):
            self.assertIn(f'description = "{file.stem}"', text)
            text = text.replace(f'description = "{file.stem}"', f'description = "{file}"')
        (self.scratch / "machine.toml").write_text(text)
        self.assertListsSame("described", self.scratch / "machine.toml")

    def test_metrics(self) -> None:
        listed = ""
        for machine in files("machines/*.toml"):
            listed += run("perfcore", "--emulate", machine.stem, "list", "metrics")
        for file in files("metrics/*.toml"):
            run("perfcore", "--emulate", "generic", "--metrics", file, "list", "metrics")
            for metric in tomllib.loads(file.read_text())["metric"]:
                self.assertIn(metric["name"], listed.splitlines())

    def test_errata_and_policies(self) -> None:
        self.assertEqual(policies("--config", OLD / "errata.toml"), policies())
        spread = policies("--config", OLD / "policies/thunderx2-spread.toml")
        self.assertEqual(len(re.findall(r"mux +spread\n.*\n +write_limit +16 per 250ms", spread)), 6, spread)

    def test_the_packaged_configuration_with_and_without_its_examples(self) -> None:
        self.assertEqual(policies("--config", OLD / "perfcored.toml"), policies())
        uncommented = self.scratch / "uncommented.toml"
        uncommented.write_text(re.sub(r"(?m)^#(?=\S)", "", (OLD / "perfcored.toml").read_text()))
        self.assertRegex(policies("--config", uncommented), "mux +spread")

    def test_the_example_clients(self) -> None:
        event = "uncore_dmc_0/data_transfers/"
        self.call(self.serve("thunderx2", "real"), "emulator.set_rate", {"event": event, "per_second": 1e6})
        for client in ["released-count"], [sys.executable, str(OLD / "count.py")]:
            said = run(*client, "uncore_dmc/data_transfers/", "0.2")
            found = re.fullmatch(
                rf"{event} on CPU 0: (\S+) events in (\S+) s.*\nuncore_dmc_1/.* CPU 4: .*\n", said
            )
            assert found, said
            self.assertAlmostEqual(float(found[1]) / 1e6, float(found[2]), delta=0.01)
            with self.assertRaisesRegex(AssertionError, "returncode=1.*Did you mean"):
                run(*client, "uncore_dmc/data_transfer/", "0")

    def test_the_example_clients_through_takeovers(self) -> None:
        event = "uncore_dmc_0/data_transfers/"
        os.environ["PERFCORE_SOCKET"] = path = str(self.scratch / "socket")

        def take_over() -> "subprocess.Popen[str]":
            command = [str(BIN / "perfcored"), "--emulate", "thunderx2", "--socket", path, "--takeover"]
            daemon = self.enterContext(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            self.addCleanup(daemon.terminate)
            self.assertTrue(any("Serving" in line for line in daemon.stderr))
            return daemon

        daemon = take_over()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            self.call(connection.makefile("rw"), "emulator.set_rate", {"event": event, "per_second": 1e6})
        for client in [BIN / "released-count"], [sys.executable, OLD / "count.py"]:
            with subprocess.Popen([*client, event, "1"], stdout=subprocess.PIPE, text=True) as counting:
                while counting.poll() is None:
                    old, daemon = daemon, take_over()
                    self.assertEqual(old.wait(), 0)
                    time.sleep(0.1)
                said = counting.stdout.read()
            found = re.match(rf"{event} on CPU 0: (\S+) events in (\S+) s", said)
            assert found, said
            self.assertAlmostEqual(float(found[1]) / 1e6, float(found[2]), delta=0.01)


if __name__ == "__main__":
    unittest.main()
