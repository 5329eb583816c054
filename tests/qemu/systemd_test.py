"""The shipped units under Debian's systemd, as process 1 of a guest."""

import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from guest import Guest, wait_for
from initramfs import BIN_DIR, SOURCE_DIR

SOCKET = "/run/perfcored/perfcored.sock"
CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_PERFMON = 1 << 19, 1 << 21, 1 << 38

CONFIG = """
[[device]]
driver = "described"
description = "hpet"
socket = 0
bus = { type = "devmem", address = 0xFED00000 }

[[device]]
driver = "described"
description = "intel-hda"
name = "by_pci"
socket = 0
bus = { type = "pci", device = "0000:00:03.0" }

[[device]]
driver = "described"
description = "intel-hda"
name = "by_uio"
socket = 0
bus = { type = "uio", device = "0000:00:04.0" }

[[access]]
users = ["nobody"]
pmus = ["software"]

[[access]]
users = ["perfcore-export"]
pmus = ["*"]
system_wide = true
kernel = true
"""

CALLS = """touch /tmp/started
(made=0; until [ -e /tmp/go ]; do (kill -0 $$); made=$((made + 1)); sleep 0.05; done; echo $made >/tmp/made)
"""

UNITS = "/etc/systemd/system"
BORROWED = [
    "basic.target",
    "shutdown.target",
    "sockets.target",
    "sys-kernel-tracing.mount",
    "systemd-journald.service",
    "systemd-journald.socket",
    "systemd-journald-dev-log.socket",
]
SHIPPED = SOURCE_DIR / "systemd"
EXPORTER = SOURCE_DIR / "config/prometheus"


def installed_in_opt(service: Path) -> str:
    """As `cmake --install --prefix /opt` writes it."""
    return service.read_text().replace("ExecStart=/usr/bin/", "ExecStart=/opt/bin/")


FILES: dict[str, str | Path] = {
    **{f"{UNITS}/{name}": Path("/lib/systemd/system", name) for name in BORROWED},
    f"{UNITS}/sysinit.target": "[Unit]\nWants=systemd-journald.service sys-kernel-tracing.mount\n"
    "After=systemd-journald.service sys-kernel-tracing.mount\n",
    f"{UNITS}/default.target": "[Unit]\nWants=basic.target perfcored.socket\n",
    f"{UNITS}/perfcored.socket": SHIPPED / "perfcored.socket",
    f"{UNITS}/perfcored.service": installed_in_opt(SHIPPED / "perfcored.service"),
    f"{UNITS}/perfcore-export.service": installed_in_opt(EXPORTER / "perfcore-export.service"),
    "/etc/sysusers.d/perfcore-export.conf": EXPORTER / "perfcore-export.sysusers",
    "/etc/default/perfcore-export": 'ARGS="-e hpet_0/ticks/"\n',
    "/etc/sysusers.d/perfcored.conf": SHIPPED / "perfcored.sysusers",
    "/etc/perfcored/perfcored.toml": SOURCE_DIR / "packaging/perfcored.toml",
    "/etc/perfcored/conf.d/guest.toml": CONFIG,
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "/etc/os-release": "ID=debian\n",
    "/var/tmp/.keep": "",
}
INIT = f"""
chmod 755 /
. /modules/uio_pci_generic
echo uio_pci_generic >/sys/bus/pci/devices/0000:00:04.0/driver_override
echo 0000:00:04.0 >/sys/bus/pci/drivers_probe
systemd-sysusers /etc/sysusers.d/*
export SYSTEMD_UNIT_PATH={UNITS} SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none
exec /lib/systemd/systemd
"""

guest: Guest


def setUpModule() -> None:
    global guest
    devices = ["-device", "intel-hda,addr=3", "-device", "intel-hda,addr=4"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [SOURCE_DIR / "scripts/package", BIN_DIR.parent, folder], check=True, capture_output=True
        )
        files = FILES | {"/perfcored.deb": next(Path(folder).glob("perfcored_*.deb"))}
        guest = unittest.enterModuleContext(
            Guest(
                options=devices, modules=["uio_pci_generic", "overlay"], host_usr=True, files=files, init=INIT
            )
        )
    wait_for(lambda: guest.attempt(f"test -S {SOCKET}").status == 0, "systemd to listen")


def unit(name: str) -> str:
    return guest.run(f"systemctl show --value --property={name} perfcored.service")


def journal(options: str = "") -> str:
    return guest.run(f"journalctl --sync; journalctl --identifier=perfcored --output=cat {options}")


def count(arguments: str, user: str = "") -> dict[str, dict[str, str]]:
    """The rows of perfcore stat, by event."""
    become = f"/usr/bin/setpriv --reuid={user} --regid=nogroup --clear-groups" if user else ""
    rows = guest.run(f"{become} perfcore --socket {SOCKET} stat -j {arguments} 2>&1").splitlines()
    return {row["event"]: row for row in (json.loads(line) for line in rows if line.startswith("{"))}


def thread_status(key: str) -> list[str]:
    return guest.run(f"awk '$1 == \"{key}:\" {{ print $2 }}' /proc/{unit('MainPID')}/task/*/status").split()


class ShippedUnits(unittest.TestCase):
    def assert_counts_the_hpet(self) -> None:
        row = count("-e hpet_0/ticks/ -- sleep 1")["hpet_0/ticks/"]
        ticks_per_nanosecond = float(row["counter-value"]) / float(row["event-runtime"])
        self.assertAlmostEqual(ticks_per_nanosecond, 0.1, delta=0.01)

    def assert_counts_the_host(self) -> None:
        rows = count("-e task-clock,syscalls:sys_enter_kill -- sh -c 'kill -0 $$; kill -0 $$; kill -0 $$'")
        self.assertEqual(float(rows["syscalls:sys_enter_kill"]["counter-value"]), 3)
        self.assertGreater(float(rows["task-clock"]["counter-value"]), 0)

    def assert_keeps(self, capabilities: int) -> None:
        """On every thread: the loop's, the log's, the one that closes tracepoints, and any worker."""
        for key, expected in ("CapPrm", capabilities), ("CapEff", capabilities), ("CapAmb", 0), ("CapInh", 0):
            self.assertIn(
                [int(each, 16) for each in thread_status(key)], ([expected] * 3, [expected] * 4), key
            )

    def test_the_first_client_starts_the_service(self) -> None:
        self.assertEqual(unit("ActiveState"), "inactive")
        listed = guest.attempt(f"perfcore --socket {SOCKET} list hpet")
        self.assertIn("hpet_0", listed.out, f"{listed} {journal()}")
        self.assertEqual(unit("ActiveState"), "active")
        self.assertRegex(unit("StatusText"), "^Serving")
        self.assertRegex(journal("--priority=info..info"), "(?m)^Serving")

    def test_it_counts_a_device_and_the_host_at_debians_paranoia(self) -> None:
        self.assertEqual(guest.run("cat /proc/sys/kernel/perf_event_paranoid"), "3")
        self.assert_counts_the_hpet()
        self.assert_counts_the_host()
        self.assertGreater(
            float(count("-e task-clock:u -- true", "nobody")["task-clock:u"]["counter-value"]), 0
        )

    def test_the_sandbox_lets_pci_and_uio_devices_through(self) -> None:
        rows = count("-e by_pci/wall_clock/,by_uio/wall_clock/ -- sleep 1")
        rates = [float(row["counter-value"]) / float(row["event-runtime"]) for row in rows.values()]
        self.assertEqual(len(rates), 2)
        for ticks_per_nanosecond in rates:
            self.assertAlmostEqual(ticks_per_nanosecond, 0.024, delta=0.003)

    def test_it_keeps_what_this_kernel_demands_and_says_how_to_do_without(self) -> None:
        self.assertEqual(set(thread_status("Uid")), {guest.run("id -u perfcored")})
        self.assert_keeps(CAP_PERFMON | CAP_SYS_PTRACE | CAP_SYS_ADMIN)
        self.assertRegex(journal("--priority=warning"), "^Keeping CAP_SYS_ADMIN.*set that to 2 and restart.$")

    def test_the_exporters_unit_serves_the_devices_count(self) -> None:
        guest.run("systemctl start perfcore-export")
        scrape = "wget -q -O - http://127.0.0.1:17373/metrics"
        sample = r'(?m)^perfcore_events_total\{.*pmu="hpet_0".*\} [1-9]'
        wait_for(lambda: re.search(sample, guest.attempt(scrape).out), "the exporter's count")
        guest.run("systemctl stop perfcore-export")

    def test_a_second_daemon_refuses_to_start(self) -> None:
        second = guest.attempt(f"perfcored --emulate generic --socket {SOCKET}")
        self.assertEqual(second.status, 1)
        self.assertIn("perfcored.socket", second.err)

    def test_a_reload_takes_a_good_file_and_reports_a_bad_one(self) -> None:
        pid = unit("MainPID")
        guest.write("/etc/perfcored/conf.d/policy.toml", "[[policy]]\nmax = 1\n")
        guest.run("systemctl reload perfcored")
        wait_for(lambda: re.search("refused.*policy.toml:2", unit("StatusText")), "the refusal")
        self.assertRegex(journal("--priority=err"), "^Reload refused")

        guest.write("/etc/perfcored/conf.d/policy.toml", '[[policy]]\npmu = "software"\nmux = "off"\n')
        guest.run("systemctl reload perfcored")
        wait_for(lambda: "refused" not in unit("StatusText"), "the reload")
        pmus = json.loads(guest.run(f"perfcore --socket {SOCKET} status --json"))["pmus"]
        self.assertEqual([pmu["policy"]["mux"] for pmu in pmus if pmu["name"] == "software"], ["off"])
        self.assertEqual(unit("MainPID"), pid)

    def test_after_sigkill_a_client_gets_an_error_and_the_next_one_a_count(self) -> None:
        files = guest.run("find /run/perfcored | xargs ls -id")
        bereft = guest.attempt(
            f"perfcore --socket {SOCKET} stat -e hpet_0/ticks/ -- kill -KILL {unit('MainPID')}"
        )
        self.assertEqual(bereft.status, 255)
        self.assertIn("closed the connection", bereft.err)
        self.assert_counts_the_hpet()
        self.assertEqual(guest.run("find /run/perfcored | xargs ls -id"), files)

    def assert_stat_is_exact_through(self, command: str) -> None:
        """`command` replaces the daemon while a child of the counted shell makes calls that it counts itself."""
        old = unit("MainPID")
        guest.write("/tmp/calls", CALLS)
        guest.run(f"""
            rm -f /tmp/started /tmp/go
            perfcore --socket {SOCKET} stat -j -o /tmp/calls.json -e syscalls:sys_enter_kill -- sh /tmp/calls &
            calls=$!
            perfcore --socket {SOCKET} stat -j -o /tmp/ticks.json -e hpet_0/ticks/,duration_time -- \
                sh -c 'until [ -e /tmp/go ]; do sleep 0.2; done' &
            until [ -e /tmp/started ]; do sleep 0.2; done; sleep 1
            {command}
            sleep 1; touch /tmp/go; wait $calls; wait $!""")
        self.assertNotIn(unit("MainPID"), (old, "0"))
        lines = guest.run("cat /tmp/calls.json /tmp/ticks.json").splitlines()
        calls, ticks, duration = (json.loads(line) for line in lines if line.startswith("{"))
        self.assertEqual(float(calls["counter-value"]), int(guest.run("cat /tmp/made")))
        self.assertEqual(calls["pcnt-running"], 100)
        self.assertLess(ticks["pcnt-running"], 100)
        self.assertAlmostEqual(
            float(ticks["counter-value"]) / float(duration["counter-value"]), 0.1, delta=0.01
        )
        self.assertEqual(unit("NFileDescriptorStore"), "0")

    def test_a_restart_leaves_a_running_stat_exact(self) -> None:
        self.assert_stat_is_exact_through("systemctl restart perfcored")

    def test_a_takeover_by_hand_is_sent_to_systemctl(self) -> None:
        self.assertIn("systemctl restart", guest.attempt("perfcored --takeover").err)

    def test_if_the_next_daemon_cannot_start_a_client_gets_an_error(self) -> None:
        broken = "/etc/perfcored/conf.d/broken.toml"
        restart = f"echo nonsense >{broken}; systemctl restart perfcored; rm {broken}"
        bereft = guest.attempt(f"perfcore --socket {SOCKET} stat -e task-clock -- sh -c '{restart}'")
        self.assertEqual(bereft.status, 255)
        self.assertIn("closed the connection", bereft.err)
        guest.run("systemctl reset-failed perfcored")
        self.assert_counts_the_host()

    def test_at_paranoia_2_it_drops_cap_sys_admin_too(self) -> None:
        guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid; systemctl restart perfcored")
        self.assert_counts_the_host()
        self.assert_keeps(CAP_PERFMON | CAP_SYS_PTRACE)

    def test_systemd_rates_its_exposure_under_3(self) -> None:
        report = guest.run("systemd-analyze security --no-pager perfcored.service")
        self.assertLess(float(re.findall(r"exposure level for perfcored.service: ([\d.]+)", report)[0]), 3)

    def test_the_watchdog_restarts_a_daemon_that_is_stuck_and_no_other(self) -> None:
        guest.run(f"mkdir {UNITS}/perfcored.service.d")
        guest.write(f"{UNITS}/perfcored.service.d/impatient.conf", "[Service]\nWatchdogSec=5s\n")
        guest.run("systemctl daemon-reload; systemctl restart perfcored")
        pid, started = unit("MainPID"), int(unit("ActiveEnterTimestampMonotonic"))
        wait_for(
            lambda: int(unit("WatchdogTimestampMonotonic")) > started + 6_000_000, "the watchdog to be fed"
        )
        self.assertEqual(unit("MainPID"), pid)

        guest.run(f"kill -STOP {pid}")
        wait_for(lambda: unit("MainPID") not in (pid, "0"), "a restart")
        self.assertIn("Watchdog timeout", guest.run("journalctl --sync; journalctl --unit=perfcored"))
        self.assert_counts_the_hpet()

    def test_an_upgrade_of_the_package_leaves_a_running_stat_exact(self) -> None:
        install = "/usr/bin/dpkg --force-depends,confold --install /perfcored.deb"
        guest.run(f"""
            . /modules/overlay; mkdir -p /usr.upper /usr.work /var/lib/dpkg /var/log
            mount -t overlay -o lowerdir=/usr,upperdir=/usr.upper,workdir=/usr.work overlay /usr
            rm -f /usr/sbin/policy-rc.d  # A container's /usr has one, which forbids restarts.
            rm -r {UNITS}/perfcored.service.d; ln -sf /usr/lib/systemd/system/perfcored.service {UNITS}
            systemctl reset-failed""")
        with_debians_tools = f"PATH=/usr/sbin:/usr/bin {install}"
        self.assert_stat_is_exact_through(with_debians_tools)
        self.assertEqual(guest.run(f"readlink /proc/{unit('MainPID')}/exe"), "/usr/bin/perfcored")
        self.assert_stat_is_exact_through(with_debians_tools)

    def test_it_stops_cleanly(self) -> None:
        guest.run("systemctl stop perfcored.socket perfcored.service")
        self.assertEqual(unit("Result"), "success")
        self.assertRegex(journal(), r"Stopped\.$")
        self.assertNotEqual(guest.attempt(f"test -e {SOCKET}").status, 0)
