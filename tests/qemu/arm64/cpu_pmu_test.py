"""The host backend on Linux's armv8_pmuv3, whose six counters count QEMU's instructions."""

import json
import re
import unittest
from typing import Any

from guest import Guest, Outcome
from guest_daemon import Daemon
from initramfs import BIN_DIR, built, guest_file

LOOP = 1_000_000_000
"""The program takes about 0.2% as many again to start."""
GRANT = "[[access]]\nusers = 'nobody'\npmus = ['armv8_*', 'software']\n"
DIRECT = GRANT + "direct = true\n"
NINE = ",".join(["instructions:u"] * 9)


def policy(keys: str) -> str:
    """Identical events would share a counter."""
    return f"[[policy]]\npmu = 'armv8_*'\nshare = false\n{keys}\n"


def rows(outcome: Outcome) -> list[list[str]]:
    assert outcome.status == 0, outcome
    return [line.split(",") for line in outcome.err.splitlines() if line and not line.startswith("#")]


class CpuPmu(unittest.TestCase):
    guest: Guest
    perfs_count: int

    @classmethod
    def setUpClass(cls) -> None:
        preload = "lib/perfcore/libperfcore-preload.so"
        tools = [guest_file(f"usr/bin/{name}") for name in ("perf", "papi_command_line", "socat")]
        files = {
            f"/opt/{preload}": BIN_DIR.parent / preload,
            "/etc/passwd": "root:x:0:0::/:/opt/busybox/sh\nnobody:x:65534:65534::/:/opt/busybox/sh\n",
        }
        cls.guest = cls.enterClassContext(Guest(programs=[built("test-known-loop"), *tools], files=files))
        cls.guest.run("echo 3 >/proc/sys/kernel/perf_event_paranoid")
        cls.perfs_count = int(rows(cls.guest.attempt(cls.stat("perf", "instructions:u")))[0][0])

    @staticmethod
    def stat(program: str, events: str) -> str:
        return f"PERFCORE_SOCKET=/run/socket {program} stat -x, -e {events} -- test-known-loop {LOOP}"

    def as_nobody(self, line: str) -> Outcome:
        return self.guest.attempt(f"su nobody -c 'PATH=/opt/bin PERFCORE_SOCKET=/run/socket {line}'")

    def region(self, events: str, instructions: int = LOOP) -> Any:
        outcome = self.as_nobody(f"test-known-loop {instructions} {events}")
        self.assertEqual(outcome.status, 0, outcome)
        return json.loads(outcome.out)

    def assert_like_perf(self, what: str, count: int | str) -> None:
        print(f"\n  {what}: {count}, {int(count) / self.perfs_count - 1:+.3%} from perf's", end=" ")
        self.assertAlmostEqual(int(count) / self.perfs_count, 1, delta=0.005)

    def test_perf_counts_the_loop_for_root_alone(self) -> None:
        self.assert_like_perf("the loop", LOOP)
        refused = self.as_nobody(self.stat("perf", "instructions:u"))
        self.assertNotEqual(refused.status, 0)
        self.assertIn("perf_event_paranoid", refused.err)

    def test_stat_agrees_with_perf(self) -> None:
        with Daemon(self.guest, ""):
            (row,) = rows(self.guest.attempt(self.stat("perfcore", "instructions:u")))
        self.assert_like_perf("stat", row[0])
        self.assertEqual(row[4], "100.00")

    def test_perf_under_exec_agrees_without_privilege(self) -> None:
        with Daemon(self.guest, DIRECT):
            (row,) = rows(self.as_nobody(self.stat("perfcore exec -- perf", "instructions")))
            group = rows(
                self.as_nobody(self.stat("perfcore exec -- perf", "{cycles:u,instructions:u,faults:u}"))
            )
        self.assertEqual(row[2], "instructions:u")
        self.assert_like_perf("exec", row[0])
        self.assert_like_perf("exec, in a group", group[1][0])

    def test_papi_under_exec_agrees_with_roots(self) -> None:
        def count_in(outcome: Outcome) -> int:
            found = re.search(r"^INST_RETIRED:u=1:k=0 :\s+(\d+)", outcome.out, re.MULTILINE)
            assert found, outcome
            return int(found[1])

        papi = "papi_command_line INST_RETIRED:u=1:k=0"
        self.assertIn("Failed adding", self.as_nobody(papi).out)
        with Daemon(self.guest, DIRECT + "pinned = true\n"):
            ours = count_in(self.as_nobody(f"perfcore exec -- {papi}"))
        # At level 3 PAPI gives up even for root.
        self.addCleanup(self.guest.run, "echo 3 >/proc/sys/kernel/perf_event_paranoid")
        self.guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
        roots = count_in(self.guest.attempt(papi))
        print(f"\n  PAPI: {ours}, and for root {roots}", end=" ")
        self.assertAlmostEqual(ours / roots, 1, delta=0.005)

    def test_a_region_agrees_without_privilege(self) -> None:
        with Daemon(self.guest, DIRECT):
            counted = self.region("instructions:u page-faults:u")
        self.assertFalse(counted["rdpmc"])
        instructions, faults = counted["after"]
        self.assert_like_perf("a region", instructions["scaled"])
        self.assertAlmostEqual(instructions["value"], LOOP, delta=2000)
        self.assertEqual(faults["value"], 0)

    def test_a_region_is_read_with_no_system_call_where_the_kernel_allows_it(self) -> None:
        def cost_of_a_read() -> int:
            _, second, third = self.region("instructions:k instructions:u", 1000)["within"]
            return int(third[0]["value"] - second[0]["value"])

        self.addCleanup(self.guest.run, "echo 0 >/proc/sys/kernel/perf_user_access")
        with Daemon(self.guest, DIRECT + "kernel = true\n"):
            self.assertGreater(cost_of_a_read(), 100)
            self.guest.run("echo 1 >/proc/sys/kernel/perf_user_access")
            self.assertEqual(min(cost_of_a_read() for _ in range(3)), 0)  # A tick can fall into one.

            # The second passes 2^31, where the counter's sign changes, and its overflow.
            for instructions in 1_000_000, 5_000_000_000:
                counted = self.region("instructions:u cycles:u inst_retired:u", instructions)
                self.assertTrue(counted["rdpmc"])
                first, _, last = counted["within"]
                for nth, after in enumerate(counted["after"]):
                    self.assertAlmostEqual(
                        last[nth]["value"] - first[nth]["value"],
                        instructions,
                        delta=2000 + instructions / 1e4,
                    )
                    self.assertTrue(0 < after["value"] - last[nth]["value"] < 2000, counted)
                    self.assertTrue(0 < after["enabled"] - last[nth]["enabled"] < 100_000, counted)
                    self.assertEqual(last[nth]["running"], last[nth]["enabled"])

    def test_a_limited_pmu_gives_no_descriptor_and_perf_goes_through_the_daemon(self) -> None:
        with Daemon(self.guest, DIRECT + policy("counters = 3")) as daemon:
            self.assertIn("no direct descriptor", self.as_nobody("test-known-loop 2 instructions:u").err)
            (row,) = rows(self.as_nobody(self.stat("perfcore exec -- perf", "instructions:u")))
            self.assertEqual(sum(pmu["adds"] for pmu in daemon.call("stats")["pmus"].values()), 1)
        self.assert_like_perf("exec, through the daemon", row[0])

    def check_turns(self, keys: str) -> None:
        with Daemon(self.guest, policy(keys)) as daemon:
            counted = rows(self.guest.attempt(self.stat("perfcore", NINE)))
            self.assertGreater(sum(pmu["rotations"] for pmu in daemon.call("stats")["pmus"].values()), 100)
        self.assertEqual(len(counted), 9)
        errors = [int(row[0]) / self.perfs_count - 1 for row in counted]
        shares = [float(row[4]) for row in counted]
        print(
            f"\n  off by {min(errors):+.2%} to {max(errors):+.2%}, ran {min(shares)}% to {max(shares)}%",
            end=" ",
        )
        self.assertLess(max(map(abs, errors)), 0.005)
        for share in shares:
            self.assertAlmostEqual(share, 100 / 3, delta=2)

    def test_nine_events_rotate_over_three_counters(self) -> None:
        self.check_turns("counters = 3")

    def test_nine_events_are_spread_over_three_counters(self) -> None:
        self.check_turns("counters = 3\nmux = 'spread'")

    def test_with_mux_off_those_that_fit_are_exact_and_the_rest_wait(self) -> None:
        for keys, fitting in ("mux = 'off'", 6), ("mux = 'off'\ncounters = 3", 3):
            with self.subTest(keys), Daemon(self.guest, policy(keys)):
                counted = rows(self.guest.attempt(self.stat("perfcore", NINE)))
                self.assertEqual([row[4] for row in counted], ["100.00"] * fitting + ["0.00"] * (9 - fitting))
                self.assertEqual({row[0] for row in counted[fitting:]}, {"<not counted>"})
                for row in counted[:fitting]:
                    self.assertAlmostEqual(int(row[0]) / self.perfs_count, 1, delta=0.005)
