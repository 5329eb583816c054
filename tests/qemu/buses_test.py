"""The real buses, against the devices that QEMU models. One guest serves all, so lockdown comes last."""

import tempfile
import time
import tomllib
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apmt
from guest import Guest, wait_for
from guest_daemon import Daemon
from initramfs import BIN_DIR

guest: Guest

HDA, XHCI, EDU, WATCHDOG, PLUGGED = (
    "0000:00:03.0",
    "0000:00:04.0",
    "0000:00:05.0",
    "0000:00:06.0",
    "0000:01:00.0",
)
PCI = "/sys/bus/pci/devices"
AS_NOBODY = "/opt/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"

# A register that never moves stands in for a counter.
STILL = """name = "still"
window = 0x10
bank = [{ offset = 0, width = 32, peak_per_second = 1e6, events = ["ticks"] }]
formats = { event = "config:0-7" }
events = { ticks = { terms = "event=0" } }
"""
SWITCHED = STILL + "enable = [{ offset = 4, bits = 0 }]\n"


def described(description: str, bus: str, more: str = "socket = 0") -> str:
    return f'[[device]]\ndriver = "described"\ndescription = "{description}"\nbus = {{ {bus} }}\n{more}\n'


def bar(address: str) -> str:
    return f'type = "pci", device = "{address}"'


def devmem_at_bar(address: str) -> str:
    return f'type = "devmem", address = {guest.run(f"cat {PCI}/{address}/resource").split()[0]}'


HPET = described("hpet", 'type = "devmem", address = 0xfed00000')
SOUND = described("intel-hda", bar(HDA))
USB = described("xhci", bar(XHCI))
UNCORE = """[[device]]
driver = "intel_uncore"
block = "package"
cpu_model = 0x5e
cores = 2
socket = 1
bus = { type = "msr" }
"""


def setUpModule() -> None:
    global guest
    table = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()), "apmt")
    table.write_bytes(
        apmt.table(
            apmt.node(0, 0, 0x6A000000),
            apmt.node(
                1,
                3,
                0x6A010000,
                page1=0x6A011000,
                flags=5,
                hid=b"ARMHC500",
                uid=7,
                affinity=3,
                identity=0x2CF0036B,
            ),
        )
    )
    options = f"""-smp 4,sockets=2,cores=2 -acpitable file={table} -action watchdog=none
        -device intel-hda,addr=3 -device qemu-xhci,addr=4 -device edu,addr=5 -device i6300esb,addr=6
        -device pcie-root-port,addr=7,id=bay,chassis=1 -device intel-hda,bus=bay,id=plugged"""
    # On waking, SeaBIOS starts the other CPUs at 0x10000 and takes its code away from there without waiting for
    # them. They would run whatever is left, which can reset the machine, so each reset puts `cli; hlt; jmp` there.
    options += " -device loader,addr=0x10000,data=0xfdebf4fa,data-len=4"
    # The TSC's rate would be measured at boot, and wrongly on a busy host.
    guest = unittest.enterModuleContext(
        Guest(
            options=options.split(),
            kernel_options="clocksource=hpet tsc=unstable perfcore_guest",
            modules=["msr", "uio_pci_generic", "i6300esb"],
            programs=[BIN_DIR / "test-in-guest", Path("/usr/bin/socat"), Path("/usr/bin/setpriv")],
            files={"/etc/still.toml": STILL, "/etc/switched.toml": SWITCHED},
        )
    )


def bind_uio(address: str) -> None:
    guest.run(
        f"echo uio_pci_generic >{PCI}/{address}/driver_override; echo {address} >/sys/bus/pci/drivers_probe"
    )


class Case(unittest.TestCase):
    def assertRefused(self, config: str, *texts: str, through: str = "") -> None:
        guest.write("/etc/refused.toml", config)
        outcome = guest.attempt(
            f"{through} timeout 120 perfcored --config /etc/refused.toml --socket /tmp/no"
        )
        self.assertEqual(outcome.status, 1, outcome)
        for text in "/etc/refused.toml:", *texts:
            self.assertIn(text, outcome.err)

    def assertPassInGuest(self, tag: str) -> None:
        self.assertIn("All tests passed", guest.run(f"test-in-guest --warn NoAssertions '[{tag}]'"))


class Counting(Case):
    def test_perfcore_stat_counts_three_clocks_within_half_a_percent(self) -> None:
        rates = {"hpet_0/ticks/": 100e6, "intel_hda_0/wall_clock/": 24e6, "xhci_0/microframes/": 8e3}
        guest.write("/etc/clocks.toml", HPET + SOUND + USB)
        guest.run(
            "perfcore --config /etc/clocks.toml stat -a -x, -o /tmp/csv -I 1000 --interval-count 11 "
            f"-e {','.join(rates)}"
        )
        rows = [line.split(",") for line in guest.run("cat /tmp/csv").splitlines() if line and line[0] != "#"]
        for event, rate in rates.items():
            # In the first interval QEMU translates the daemon's code, between its clock and its first reading.
            intervals = [row for row in rows if row[3] == event][1:]
            count = sum(int(row[1]) for row in intervals)
            seconds = sum(int(row[4]) for row in intervals) / 1e9
            error = count / seconds / rate - 1
            print(f"\n  {event}: {count} in {seconds:.3f} s, off by {error:+.4%}", end=" ")
            self.assertGreater(seconds, 4 * 2.048, "the xHCI counter wraps four times")
            self.assertLess(abs(error), 0.005)

    def test_discover_finds_the_nodes_of_an_apmt(self) -> None:
        # QEMU's processors have no _UID, so a node's socket is known only while there is no other.
        self.assertIn("#socket = ?", guest.run("perfcored --discover"))
        switch = "for cpu in 2 3; do echo {} >/sys/devices/system/cpu/cpu$cpu/online; done"
        self.addCleanup(guest.run, switch.format(1))
        guest.run(switch.format(0))

        output = guest.run("perfcored --discover")
        memory = {"node": "mc", "bus": {"type": "devmem", "address": 0x6A000000}}
        mesh = {"node": "acpi", "hid": "ARMHC500", "index": 7, "identity": 0x2CF0036B, "atomic": True}
        mesh |= {"page1": 0x1000, "bus": {"type": "devmem", "address": 0x6A010000}}
        expected = [{"driver": "coresight", "socket": 0} | node for node in (memory, mesh)]
        self.assertEqual(tomllib.loads(output).get("device"), expected, output)

    def test_a_missing_module_is_named(self) -> None:
        self.assertRefused(UNCORE, "There is no /dev/cpu/2/msr", "modprobe msr")
        self.assertRefused(
            described("still.toml", f'type = "uio", device = "{EDU}"'), "modprobe uio_pci_generic"
        )
        guest.modprobe("msr")
        guest.modprobe("uio_pci_generic")

    def test_a_missing_privilege_is_named(self) -> None:
        without_rawio = "/opt/bin/setpriv --bounding-set=-sys_rawio"
        self.assertRefused(HPET, "privilege to use /dev/mem", "CAP_SYS_RAWIO", through=without_rawio)
        self.assertRefused(UNCORE, "privilege to use /dev/cpu/2/msr", "CAP_SYS_RAWIO", through=without_rawio)
        self.assertRefused(SOUND, f"privilege to use {PCI}/{HDA}/resource0", through=AS_NOBODY)
        self.assertRefused(
            described("intel-hda", f'type = "pci_config", device = "{HDA}"'),
            "CAP_SYS_ADMIN",
            through=AS_NOBODY,
        )

    def test_ram_is_never_mapped(self) -> None:
        self.assertRefused(
            described("still.toml", 'type = "devmem", address = 0x10000, take = true'), "is RAM"
        )

    def test_msr_access_and_its_errors(self) -> None:
        self.assertPassInGuest("msr")

    def test_uio_interrupts(self) -> None:
        bind_uio(EDU)
        self.assertPassInGuest("uio")


class Ownership(Case):
    def test_another_process_is_named(self) -> None:
        pid = guest.run(f"exec 7<>{PCI}/{XHCI}/resource0; /opt/busybox/sleep 1000 >/dev/null 2>&1 & echo $!")
        self.addCleanup(guest.run, f"kill {pid}")
        self.assertRefused(described("xhci", devmem_at_bar(XHCI)), f"(process {pid})", "resource0")

    def test_a_second_daemon_is_refused_and_leftovers_of_a_crash_are_stopped(self) -> None:
        running = f"devmem $(($(head -c 18 {PCI}/{XHCI}/resource) + 0x40))"
        with Daemon(guest, USB) as first:
            first.read_more(first.open("xhci_0/microframes/"))
            self.assertRefused(
                described("xhci", devmem_at_bar(XHCI)), f"another perfcored (process {first.pid})"
            )
            first.stop("KILL")
        self.assertEqual(int(guest.run(running), 16), 1)
        with Daemon(guest, USB) as second:
            self.assertIn("An earlier perfcored left counters running", second.log())
        self.assertEqual(int(guest.run(running), 16), 0)

        guest.run(f"{running} 32 1")
        self.addCleanup(guest.run, f"{running} 32 0")
        self.assertRefused(USB, "another tool")


class Faults(Case):
    """One daemon lives through them all, and its HPET counts on."""

    daemon: Daemon
    hpet: int

    @classmethod
    def setUpClass(cls) -> None:
        config = (
            HPET
            + USB
            + UNCORE
            + described("still.toml", bar(WATCHDOG))
            + described("intel-hda", bar(HDA), "socket = 1")
            + described("intel-hda", bar(PLUGGED))
        )
        cls.daemon = cls.enterClassContext(Daemon(guest, config))
        cls.hpet = cls.daemon.open("hpet_0/ticks/")

    def tearDown(self) -> None:
        self.assertEqual(self.daemon.read_more(self.hpet)["state"], "active")

    def test_a_driver_that_claims_the_range_revokes_it_and_is_named(self) -> None:
        event = self.daemon.open("still_0/ticks/")
        self.assertEqual(self.daemon.read(event)["state"], "active")
        guest.modprobe("i6300esb")
        count = self.daemon.read(event)
        self.assertEqual(count["state"], "error")
        self.assertIn("SIGBUS", count["reason"])

        self.assertRefused(
            described("switched.toml", bar(WATCHDOG)), "held by the kernel driver 'i6300ESB timer'"
        )
        for bus in bar(WATCHDOG), devmem_at_bar(WATCHDOG):
            self.assertRefused(
                described("switched.toml", bus + ", take = true"),
                "'i6300ESB timer' has claimed",
                "iomem=relaxed",
            )

    def test_an_unplugged_device_keeps_its_count(self) -> None:
        event = self.daemon.open("intel_hda_0/wall_clock/")
        before = self.daemon.read_more(event)
        guest.qmp("device_del", id="plugged")
        wait_for(lambda: self.daemon.read(event)["state"] == "error", "the event to fail")
        count = self.daemon.read(event)
        self.assertIn("has been removed", count["reason"])
        self.assertGreaterEqual(count["value"], before["value"])
        self.assertLess(count["value"], count["time_enabled"] * 0.024 * 1.5 + 24e6, "no wrap is made up")
        self.assertEqual(self.daemon.read(event)["value"], count["value"])

    def test_uncore_events_move_off_a_cpu_that_goes_offline(self) -> None:
        clock = self.daemon.open("intel_hda_1/wall_clock/")
        self.assertEqual(self.daemon.cpus_of("intel_hda_1"), [2])
        guest.run("echo 0 >/sys/devices/system/cpu/cpu2/online")
        wait_for(lambda: self.daemon.cpus_of("intel_hda_1") == [3], "the PMU to move")
        count = self.daemon.read_more(clock)
        self.assertEqual((count["state"], count.get("flags", [])), ("active", []))
        # QEMU's uncore MSRs keep no value. To have found that out, the daemon has reached a live CPU's.
        count = self.daemon.read(self.daemon.open("uncore_clock/clockticks/"))
        self.assertIn("UNC_PERF_GLOBAL_CTRL at 0xe01 holds 0x0", count["reason"])

    def test_a_suspend_is_flagged_and_the_device_programmed_again(self) -> None:
        def wake() -> None:
            wait_for(lambda: guest.qmp("query-status")["status"] == "suspended", "the guest to sleep")
            time.sleep(2)  # this guest learns how long it slept from a clock that counts seconds
            guest.qmp("system_wakeup")

        event = self.daemon.open("xhci_0/microframes/")
        self.assertNotIn("gap", self.daemon.read_more(event).get("flags", []))
        of_the_kernel = self.daemon.open("cpu-clock", cpu=1)  # which a suspend takes offline
        with ThreadPoolExecutor() as pool:
            waking = pool.submit(wake)
            guest.run("echo mem >/sys/power/state")
            waking.result()
        for each in event, of_the_kernel:
            count = self.daemon.read_more(each)
            self.assertEqual(count["state"], "active", count)
            self.assertIn("gap", count["flags"])
        self.assertEqual(int(guest.run(f"devmem $(($(head -c 18 {PCI}/{XHCI}/resource) + 0x40))"), 16), 1)

    def test_lockdown_fails_msr_writes_and_leaves_mappings(self) -> None:
        guest.run("echo integrity >/sys/kernel/security/lockdown")
        count = self.daemon.read(self.daemon.open("uncore_arb/event=0x81,umask=1/"))
        self.assertEqual(count["state"], "error")
        self.assertIn("lockdown", count["reason"])


class Lockdown(Case):
    def test_every_bus_that_it_closes_says_so(self) -> None:
        config_space = described("switched.toml", f'type = "pci_config", device = "{HDA}"')
        for config in HPET, SOUND, UNCORE.replace("socket = 1", "socket = 0"), config_space:
            self.assertRefused(config, "The kernel is in lockdown", "boot without lockdown")

    def test_uio_still_maps(self) -> None:
        bind_uio(EDU)
        self.assertPassInGuest("lockdown")
