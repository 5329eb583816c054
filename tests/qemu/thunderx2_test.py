"""Linux's own ThunderX2 driver, and then ours, on the emulated blocks. The models' logs and truth are the judges.

One guest serves all. A lock-up latches, so socket 1 takes the kernel's abuse, and socket 0's L3C comes late.
"""

import json
import random
import re
import time
import unittest
from pathlib import Path
from typing import Any

from guest import Guest, wait_for
from guest_daemon import COMMAND, Daemon
from initramfs import BIN_DIR, SOURCE_DIR
from models import Models, busiest_window

models: Models
guest: Guest

LIMIT, WINDOW = 16, 250_000_000
L3C, DMC, CCPI2 = BLOCKS = "uncore_l3c_0", "uncore_dmc_0", "uncore_ccpi2_0"
SPREAD = (SOURCE_DIR / "config/policies/thunderx2-spread.toml").read_text()
PERFCORE = "perfcore --socket /run/socket"
MODPROBE = 'modprobe() { /opt/bin/modprobe "$@"; }\n'  # The shell would prefer its own.
SLEEPER = "taskset 1 sh -c 'for i in $(seq 100); do usleep 10000; done'"
WAITER = "sh -c 'touch /tmp/started; until [ -e /tmp/go ]; do sleep 0.1; done'"

# The recipe in the manual needs a systemctl.
SYSTEMCTL = """#!/opt/busybox/sh
[ "$1" = stop ] && exit
perfcored >/run/log 2>&1 &
until grep -qs Serving /run/log; do kill -0 $! || exit; sleep 0.2; done
"""


def events(pmu: str, count: int, first: int = 1) -> list[str]:
    return [f"{pmu}/event={number}/" for number in range(first, first + count)]


def rate_of(event: str) -> float:
    """No two are within 10%, so a count of the wrong event cannot pass."""
    return 2e7 * 1.2 ** int(re.findall(r"event=(\d+)", event)[0])


def setUpModule() -> None:
    global models, guest
    models = unittest.enterModuleContext(
        Models(
            "thunderx2",
            sockets=2,
            modules=["thunderx2_pmu"],
            kernel_options="perfcore_guest",
            programs=[BIN_DIR / "test-in-guest", Path("/usr/bin/socat"), Path("/bin/kmod")],
            files={"/opt/bin/systemctl": SYSTEMCTL},
        )
    )
    guest = models.guest
    for pmu in [*BLOCKS, "uncore_l3c_1"]:
        for event in events(pmu, 12):
            models.call("emulator.set_rate", event=event, per_second=rate_of(event))
    guest.run("""
        chmod +x /opt/bin/systemctl; ln -s kmod /opt/bin/modprobe; ln -s kmod /opt/bin/depmod
        ln -s /opt/busybox/sh /opt/busybox/false /bin
        mkdir -p /etc/modprobe.d /etc/perfcored/conf.d /lib/modules/$(uname -r)
        cp /modules/thunderx2_pmu.ko /lib/modules/$(uname -r)
        /opt/bin/depmod; /opt/bin/modprobe thunderx2_pmu""")


class Client:
    """An event that is opened through the socket, and the truth just before and just after."""

    def __init__(self, daemon: Daemon, event: str, **options: Any) -> None:
        self.daemon, self.event = daemon, event
        self._before = self._truth()
        self.handle = daemon.open(event, **options)
        self._after = self._truth()

    def _truth(self) -> int:
        return int(models.call("emulator.truth", event=self.event)["count"])

    def read(self) -> tuple[Any, int, int]:
        """The count, and the least and the most that can have happened while it was open."""
        least = self._truth() - self._after
        count = self.daemon.read(self.handle)
        return count, least, self._truth() - self._before

    def close(self) -> None:
        self.daemon.call("close", handle=self.handle)


class WithinTheLimit(unittest.TestCase):
    """Each test also fails if socket 0 sees too many writes, an access that it refuses, or a counter left on."""

    def setUp(self) -> None:
        self.before = {pmu: models.inspect(pmu) for pmu in BLOCKS}

    def writes(self, pmu: str) -> Any:
        return models.inspect(pmu)["write_times"][len(self.before[pmu]["write_times"]) :]

    def tearDown(self) -> None:
        for pmu in BLOCKS:
            wait_for(lambda pmu=pmu: not models.inspect(pmu)["counting"], f"{pmu} to be stopped")
            self.assertLessEqual(busiest_window(self.writes(pmu), WINDOW), LIMIT, pmu)
            self.assertEqual(models.inspect(pmu)["locked_up"], self.before[pmu]["locked_up"], pmu)
            self.assertEqual(models.inspect(pmu)["faults"], 0, pmu)

    def assertRows(self, text: str, counted: int, not_counted: int = 0, seconds: float = 0) -> None:
        """For the output of `stat`, whose command took at least `seconds`."""
        rows = re.findall(r"^([^#,]*),,(uncore_[^,]*),(\d+),", text, re.MULTILINE)
        numbers = [(event, int(value), int(running)) for value, event, running in rows if value[0] != "<"]
        self.assertEqual((len(numbers), len(rows)), (counted, counted + not_counted), text)
        duration = re.findall(r"^(\d+),ns,duration_time", text, re.MULTILINE)
        for event, value, running in numbers:
            # An estimate is for a time that lies between the command's and that of the whole run.
            least, most = (max(running, seconds * 1e9), int(duration[0])) if duration else (running, running)
            self.assertTrue(0.98 * least <= value / rate_of(event) * 1e9 <= 1.02 * most, text)
            self.assertGreater(most, seconds * 0.5e9, text)

    def assertRight(self, client: Client) -> Any:
        count, least, most = client.read()
        self.assertNotEqual(count["state"], "error", count)
        self.assertTrue(0.98 * least <= count["scaled"] <= 1.02 * most, (client.event, least, most, count))
        rate = count["value"] / count["time_running"] * 1e9
        self.assertAlmostEqual(rate / rate_of(client.event), 1, delta=0.02, msg=count)
        return count


def stat(names: list[str], command: str, tool: str = PERFCORE) -> str:
    """perfcore's estimates are judged by the run's duration. perf's lasts longer than it says, by the many
    milliseconds that its calls take under QEMU, so its plain counts are judged by their running time."""
    judge = "--no-scale" if tool.endswith("perf") else "-e duration_time"
    return f"{tool} stat -a -x, {judge} -e {','.join(names)} -- {command} 2>&1"


def waited(count: Any) -> int:
    return int(count["time_enabled"] - count["time_running"])


def rotate_through_takeovers(test: WithinTheLimit, devices: str = "") -> None:
    with Daemon(guest, devices + SPREAD) as daemon:
        clients = [Client(daemon, event) for pmu in BLOCKS for event in events(pmu, 6)]
        for _ in range(8):
            daemon.take_over()
        for client in clients:
            wait_for(lambda c=client: daemon.read(c.handle)["time_running"] > 1e9, "an event to run")
            test.assertRight(client)
    test.assertGreater(len(test.writes(L3C)), 50)


class TheKernel(unittest.TestCase):
    def test_it_writes_what_the_fake_kernel_does(self) -> None:
        habits = guest.run("test-in-guest '[habits]'")
        listed = re.findall(r"habit (\d+) (\w+) (\d+)(\+?) (.*)", habits)
        self.assertGreaterEqual(len(listed), 10, habits)
        for number, block, expected, or_more, name in listed:
            before = len(models.inspect(f"uncore_{block}_1")["write_times"])
            guest.run(f"HABIT={number} taskset 2 test-in-guest '[habit]'")
            made = len(models.inspect(f"uncore_{block}_1")["write_times"]) - before
            (self.assertGreaterEqual if or_more else self.assertEqual)(made, int(expected), name)


class TheShippedPolicy(WithinTheLimit):
    def test_stat_with_six_events_counts_four_and_says_why(self) -> None:
        text = guest.run(stat(events(L3C, 6), "sleep 2", "perfcore"))
        self.assertRows(text, 4, 2, seconds=2)
        self.assertRegex(text, r"event=5/, .*event=6/: not counted: There is no room .* multiplexing is off")

    def test_a_task_with_a_pinned_event_costs_no_write(self) -> None:
        with Daemon(guest, ""):
            pinned = f"{PERFCORE} stat -o /tmp/pinned -e page-faults:D,context-switches:D -- {SLEEPER}"
            self.assertRows(guest.run(stat(events(L3C, 4), pinned)), 4, seconds=1)
        self.assertGreater(int(re.findall(r"(\d+) +context-switches", guest.run("cat /tmp/pinned"))[0]), 100)

    def test_perf_under_exec_obeys_the_limit(self) -> None:
        text = guest.run(stat(events(L3C, 6), "sleep 2", "perfcore exec -- perf"))
        self.assertRows(text, 4, 2, seconds=2)
        self.assertEqual(text.count("has not run"), 2, text)

    def test_three_private_daemons_have_one_budget_and_take_turns(self) -> None:
        # Each starts while another has the block, and outlasts it by some seconds.
        runs = [stat(events(DMC, 2, first=1 + 2 * n), f"sleep {2 + 3 * n}", "perfcore") for n in range(3)]
        guest.run("".join(f"{{ {run}; }} >/tmp/run{n} & sleep 1\n" for n, run in enumerate(runs)) + "wait")
        for n in range(3):
            text = guest.run(f"cat /tmp/run{n}")
            self.assertRows(text, 2, seconds=2)

    def test_a_second_daemon_says_whom_it_waits_for(self) -> None:
        with Daemon(guest, "") as daemon:
            first = Client(daemon, f"{CCPI2}/event=1/")
            daemon.read_more(first.handle)
            text = guest.run(stat(events(CCPI2, 1, first=2), "sleep 1", "perfcore"))
            self.assertRows(text, 0, 1)
            self.assertIn(f"Another perfcored (process {daemon.pid}) is using {CCPI2}", text)
            self.assertRight(first)

    def test_a_ccpi2_count_goes_on_while_others_come_and_go(self) -> None:
        with Daemon(guest, "") as daemon:
            steady = Client(daemon, f"{CCPI2}/event=1/")
            for _ in range(2):
                self.assertRows(guest.run(stat(events(CCPI2, 1, first=2), "sleep 0.8")), 1)
                time.sleep(0.8)
            count = self.assertRight(steady)
            self.assertGreater(count["time_running"], 0.85 * count["time_enabled"])

    def test_ccpi2_uses_four_of_its_eight_counters_and_says_so(self) -> None:
        text = guest.run(stat(events(CCPI2, 5), "sleep 2", "perfcore"))
        self.assertRows(text, 4, 1, seconds=2)
        self.assertIn(f"the 4 counters of {CCPI2} that its write limit can pay for", text)
        self.assertIn(f"{CCPI2} uses 4 of its 8 counters", guest.attempt("perfcore doctor").out)


class Rotation(WithinTheLimit):
    def test_every_event_of_every_block_is_counted(self) -> None:
        for policy in SPREAD, SPREAD.replace('"spread"', '"rotate"'):
            with Daemon(guest, policy):
                names = [event for pmu in BLOCKS for event in events(pmu, 6)]
                self.assertRows(guest.run(stat(names, "sleep 6")), 18, seconds=6)
        self.assertGreater(len(self.writes(L3C)), 400)


class RandomClients(WithinTheLimit):
    def mix(self, policy: str, seed: int) -> None:
        chance = random.Random(seed)
        clients: list[Client] = []
        judged = 0
        with Daemon(guest, policy) as daemon:
            noise = [
                f"{PERFCORE} stat -e page-faults:D -- {SLEEPER}",
                stat(events(L3C, 2, first=11), "true"),
                stat(events(CCPI2, 1, first=12), "sleep 0.3", f"{PERFCORE} exec -- perf"),
                stat(events(DMC, 1, first=12), "sleep 0.3", "perfcore"),
            ]
            chance.shuffle(noise)
            guest.run(f"({'; '.join(noise * 2)}; touch /tmp/quiet{seed}) >/dev/null 2>&1 &")
            for _ in range(150):
                time.sleep(chance.choice([0, 0, 0.02, 0.1, 0.25]))
                action = chance.choice(["open", "open", "group", "read", "read", "flash", "close", "close"])
                event = f"{chance.choice(BLOCKS)}/event={chance.randint(1, 8)}/"
                if action == "flash":
                    daemon.call("close", handle=daemon.open(event, pinned=chance.random() < 0.5))
                elif action in ("open", "group") and len(clients) < 14:
                    clients.append(leader := Client(daemon, event))
                    if action == "group":
                        clients.append(Client(daemon, re.sub(r"=\d+", "=9", event), leader=leader.handle))
                elif clients:
                    client = chance.choice(clients)
                    judged += self.judge(client)
                    if action == "close":
                        client.close()
                        clients.remove(client)
            wait_for(lambda: guest.attempt(f"test -e /tmp/quiet{seed}").status == 0, "the other clients")
            judged += sum(map(self.judge, clients))
        self.assertGreater(judged, 20)

    def judge(self, client: Client) -> bool:
        """Under QEMU a reading and its time can lie milliseconds apart, which a short run cannot absorb."""
        if client.daemon.read(client.handle)["time_running"] < 400_000_000:
            return False
        self.assertRight(client)
        return True

    def test_with_multiplexing_off(self) -> None:
        self.mix("", seed=1)

    def test_with_rotation(self) -> None:
        self.mix(SPREAD, seed=2)


class Takeovers(WithinTheLimit):
    """The block is Linux's driver's here, and ours in LockedDown."""

    def test_the_kernels_group_counts_on_without_a_restart(self) -> None:
        with Daemon(guest, "") as daemon:
            clients = [Client(daemon, event) for event in events(L3C, 4)]
            daemon.read_more(clients[-1].handle)
            time.sleep(2 * WINDOW / 1e9)
            before = [daemon.read(client.handle) for client in clients]
            adds = daemon.call("stats")["pmus"][L3C]["adds"]
            for _ in range(3):
                daemon.take_over()
            self.assertEqual(daemon.call("stats")["pmus"][L3C]["adds"], adds)
            for client, earlier in zip(clients, before, strict=True):
                count = self.assertRight(client)
                self.assertEqual(waited(count), waited(earlier))

    def test_rotation_stays_within_the_limit(self) -> None:
        rotate_through_takeovers(self)


class PlainPerf(unittest.TestCase):
    def test_it_locks_the_block_up_and_doctor_names_the_cause(self) -> None:
        self.assertFalse(models.inspect(L3C)["locked_up"])
        perf = guest.run(f"perf stat -a -e {','.join(events(L3C, 6))} >/dev/null 2>&1 & echo $!")
        try:
            wait_for(lambda: models.inspect(L3C)["locked_up"], "the block to lock up")
            doctor = guest.attempt("perfcore doctor")
            findings = json.loads(guest.attempt("perfcore doctor --json").out)["findings"]
        finally:
            guest.run(f"kill {perf}")
        self.assertEqual(doctor.status, 1, doctor)
        self.assertIn("through the kernel module thunderx2_pmu, outside the write limit", doctor.out)
        self.assertIn(f"'perf' (process {perf}) holds 6 of the kernel's perf events", doctor.out)
        problems = [(each["kind"], each["subject"]) for each in findings if each["problem"]]
        self.assertEqual(problems, [("kernel_driver", "thunderx2_pmu"), ("perf_user", perf)])
        wait_for(lambda: not models.inspect(L3C)["counting"], "perf to end")


class LockedDown(WithinTheLimit):
    def test_the_manuals_recipe_leaves_nothing_for_doctor(self) -> None:
        page = (SOURCE_DIR / "docs/thunderx2.md").read_text()
        recipe = re.findall(r"## Locking a host down.*?```sh\n(.*?)```", page, re.DOTALL)[0]
        outcome = guest.attempt(MODPROBE + recipe)
        self.assertEqual(outcome.status, 0, outcome)
        self.assertIn("All is well.", outcome.out)
        self.assertRegex(outcome.err, r"\d{6} +uncore_l3c_0/read_hit/")

    def test_the_module_stays_out_and_plain_perf_finds_nothing(self) -> None:
        self.assertNotEqual(guest.attempt(MODPROBE + "modprobe thunderx2_pmu").status, 0)
        self.assertNotEqual(guest.attempt(stat(events(DMC, 6), "true", "perf")).status, 0)
        self.assertEqual(self.writes(DMC), [])

    def test_our_driver_counts_every_block_on_the_socket_that_discovery_found(self) -> None:
        names = events(L3C, 4) + events(DMC, 4) + events(CCPI2, 5) + events("uncore_l3c_1", 1)
        before = len(models.inspect("uncore_l3c_1")["write_times"])
        self.assertRows(guest.run(stat(names, "sleep 2", "perfcore")), 14, seconds=2)
        self.assertIn(len(models.inspect("uncore_l3c_1")["write_times"]) - before, (1, 2))

    def test_perf_counts_through_our_driver(self) -> None:
        self.assertRows(guest.run(stat(events(DMC, 6), "sleep 1", "perfcore exec -- perf")), 4, 2, seconds=1)

    def test_our_driver_stays_within_the_limit_through_takeovers(self) -> None:
        rotate_through_takeovers(self, self.take_the_devices())

    def test_either_daemon_can_be_killed_at_any_stage_of_a_takeover(self) -> None:
        guest.write("/etc/daemon.toml", self.take_the_devices())
        outcomes = set()
        for victim in "old", "new":
            for stage in "Running as", "Standing still", "Took over":
                text = guest.run(f"""
                    rm -f /tmp/started /tmp/go; : >/run/log
                    {COMMAND} >>/run/log 2>&1 & old=$!
                    until grep -qs Serving /run/log; do sleep 0.1; done
                    ({stat(events(DMC, 2), WAITER)}; echo status $?) >/tmp/out || true & client=$!
                    until [ -e /tmp/started ]; do sleep 0.1; done
                    {COMMAND} --takeover >>/run/log 2>&1 & new=$!
                    until grep -q '{stage}' /run/log && [ $(grep -c 'Running as' /run/log) = 2 ]; do :; done
                    kill -KILL ${victim} || true
                    sleep 0.6; touch /tmp/go; wait $client
                    kill $old $new || true; wait $old $new || true
                    cat /tmp/out""")
                outcomes.add("status 0" in text)
                if "status 0" in text:
                    self.assertRows(text, 2)
                else:
                    self.assertRegex(text, r"closed the connection.*\nstatus 255$")
        self.assertEqual(outcomes, {True, False})
        with Daemon(guest, self.take_the_devices()):
            pass  # It stops what a killed daemon has left running.

    def take_the_devices(self) -> str:
        """Stops the daemon that the recipe has started, and returns its devices."""
        guest.run(
            "! pid=$(pidof perfcored) || { kill $pid; while kill -0 $pid; do sleep 0.1; done; } 2>/dev/null"
        )
        return guest.run("perfcored --discover") + "\n"
