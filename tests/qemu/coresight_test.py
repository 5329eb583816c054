"""Linux's own CoreSight and NVIDIA drivers, and then ours, on the emulated Grace.

The models are on the manual clock, so a count that is right equals the truth.
"""

import unittest
from pathlib import Path
from typing import Any

from guest import Guest, wait_for
from guest_daemon import Daemon
from models import Models

models: Models
guest: Guest

SCF = "nvidia_scf_pmu_0"
NAMES = "cmem_rd_data", "cmem_wr_total_bytes", "cmem_rd_access", "cmem_wr_access", "scf_cache", "scf_cache_wb"
SIX = [f"{SCF}/{name}/" for name in NAMES]
MUX_OFF = '[[policy]]\npmu = "nvidia_*"\nmux = "off"\n'


def setUpModule() -> None:
    global models, guest
    models = unittest.enterModuleContext(
        Models(
            "grace", sockets=1, clock="manual", modules=["nvidia_cspmu"], programs=[Path("/usr/bin/socat")]
        )
    )
    guest = models.guest


class Case(unittest.TestCase):
    def assertExact(self, count: Any, truth: int) -> None:
        self.assertEqual((count["state"], count["scaled"], count["margin"]), ("active", truth, 0), count)

    def tearDown(self) -> None:
        wait_for(lambda: not models.inspect(SCF)["counting"], "the counters to be stopped")
        self.assertEqual(models.inspect(SCF)["faults"], 0)


class OurDriver(Case):
    def test_it_counts_through_discovery_and_dev_mem(self) -> None:
        found = guest.run("perfcored --discover")
        first_socket = "[[device]]".join(found.split("[[device]]")[:6])
        guest.write("/etc/found.toml", first_socket)
        names = [*SIX[:4], "nvidia_pcie_pmu_0/rd_bytes_loc/"]
        truth, rows, text = models.count_with("perfcore --config /etc/found.toml", names)
        self.assertEqual([int(row[0]) for row in rows], truth, text)

    def test_the_emulator_does_not_drive_what_the_guest_has(self) -> None:
        self.assertIn("The QEMU guest drives", models.ask("open", event=SIX[0])["error"]["message"])


class TheKernelsDriver(Case):
    @classmethod
    def setUpClass(cls) -> None:
        guest.modprobe("nvidia_cspmu")
        wait_for(lambda: guest.attempt(f"test -d /sys/bus/event_source/devices/{SCF}").status == 0, SCF)
        guest.write("/etc/off.toml", MUX_OFF)

    def test_perf_and_perfcore_count_the_truth_on_each_kind_of_pmu(self) -> None:
        names = [SIX[0], f"{SCF}/cycles/"]
        names += [
            f"nvidia_{link}_pmu_0/rd_bytes_loc/" for link in ("nvlink_c2c0", "nvlink_c2c1", "pcie", "cnvlink")
        ]
        truth, rows, text = models.count_with("perfcore", names)
        self.assertEqual([int(row[0]) for row in rows], truth, text)
        # The last two need a filter, which the kernel leaves empty and perfcored fills in.
        truth, rows, text = models.count_with("perf", names)
        self.assertEqual([int(row[0]) for row in rows], [*truth[:4], 0, 0], text)

    def test_the_kernel_multiplexes_by_default_and_check_says_so(self) -> None:
        self.assertRegex(guest.run("perfcored --check"), rf"{SCF} .*(\n  .*)*\n  the kernel rotates")
        with Daemon(guest, "") as daemon:
            handles = [daemon.open(name) for name in SIX]
            wait_for(lambda: all(daemon.read(each)["time_running"] > 0 for each in handles), "a rotation")

    def test_with_mux_off_six_events_give_four_exact_counts_and_two_reasons(self) -> None:
        self.assertRegex(
            guest.run("perfcored --check --config /etc/off.toml"), rf"{SCF} .*(\n  .*)*\n  never rot"
        )
        for_both = rf"{SIX[4]}, {SIX[5]}: not counted: There is no room .* multiplexing is off"
        for tool, reasons in ("", for_both), ("exec -- perf", "(.* has not run.*\n){2}"):
            truth, rows, text = models.count_with(f"perfcore --config /etc/off.toml {tool}", SIX)
            expected = [[str(count), "100.00"] for count in truth[:4]] + [["<not counted>", "0.00"]] * 2
            self.assertEqual([[row[0], row[4]] for row in rows], expected, text)
            self.assertRegex(text, reasons)

    def test_the_waiting_start_as_counters_come_free_and_the_cycle_counter_is_extra(self) -> None:
        with Daemon(guest, MUX_OFF) as daemon:
            names = [*SIX, f"{SCF}/cycles/"]
            handles = [daemon.open(name) for name in names]
            writes = len(models.inspect(SCF)["write_times"])
            first = models.advance(names)
            guest.run("sleep 0.3")
            self.assertEqual(len(models.inspect(SCF)["write_times"]), writes)
            self.assertExact(daemon.read(handles[6]), first[6])

            daemon.call("close", handle=handles[0])
            second = models.advance(names)
            self.assertExact(daemon.read(handles[1]), first[1] + second[1])
            self.assertEqual(daemon.read(handles[4])["value"], second[4])
            self.assertIsNone(daemon.read(handles[5])["scaled"])

    def test_an_event_that_plain_perf_keeps_out_is_in_error_and_not_multiplexed(self) -> None:
        perf = guest.run(
            f"perf stat -a -e {','.join(f'{name}D' for name in SIX[:3])} >/dev/null 2>&1 & echo $!"
        )
        wait_for(lambda: models.inspect(SCF)["registers"]["0xc00"] == "0x7", "perf to count")
        with Daemon(guest, MUX_OFF) as daemon:
            fits, kept_out = daemon.open(SIX[3]), daemon.open(SIX[4])
            truth = models.advance(SIX)
            self.assertExact(daemon.read(fits), truth[3])
            self.assertEqual(daemon.read(kept_out)["state"], "error")
            self.assertIn("Other perf users", daemon.read(kept_out)["reason"])
        guest.run(f"kill {perf}")

    def test_a_reload_turns_the_kernels_multiplexing_off_and_on(self) -> None:
        with Daemon(guest, "") as daemon:
            handles = [daemon.open(name) for name in SIX]
            daemon.reload(MUX_OFF)
            truth = models.advance(SIX)
            self.assertEqual([daemon.read(each)["value"] for each in handles], [*truth[:4], 0, 0])

            daemon.reload("")
            waited = daemon.read(handles[5])["time_running"]
            wait_for(lambda: daemon.read(handles[5])["time_running"] > waited, "a rotation")
            self.assertEqual({daemon.read(each)["state"] for each in handles}, {"active"})

    def test_doctor_names_the_module_under_a_limit(self) -> None:
        self.assertIn("All is well.", guest.run("perfcore --config /etc/off.toml doctor"))
        guest.write("/etc/limit.toml", MUX_OFF + 'write_limit = { writes = 16, per = "250ms" }\n')
        outcome = guest.attempt("perfcore --config /etc/limit.toml doctor")
        self.assertEqual(outcome.status, 1, outcome)
        self.assertIn("unload the module arm_cspmu_module after nvidia_cspmu", outcome.out)


class Faults(unittest.TestCase):
    def test_a_removed_device_reads_as_all_ones(self) -> None:
        pmcfgr = "devmem 0xfef05e00"
        self.assertEqual(guest.run(pmcfgr), "0x00005F04")
        models.call("emulator.fault", kind="remove", pmu="nvidia_scf_pmu_1")
        self.assertEqual(guest.run(pmcfgr), "0xFFFFFFFF")

    def test_an_access_of_the_wrong_width_is_counted(self) -> None:
        self.assertEqual(guest.run("devmem 0xfef06e00 16"), "0xFFFF")
        self.assertEqual(models.inspect("nvidia_pcie_pmu_1")["faults"], 1)
