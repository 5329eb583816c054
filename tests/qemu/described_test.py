"""Ours and then Linux's own drivers of the four described PMUs that it has, on models that are made from our files.

The models are on the manual clock, so a count that is right equals the truth.
"""

import unittest
from typing import Any

from guest import Guest, wait_for
from models import Models

models: Models
guest: Guest

MODULES = ["arm_smmuv3_pmu", "fsl_imx8_ddr_perf", "marvell_cn10k_ddr_pmu", "hisi_uncore_l3c_pmu"]
SMMU, IMX8, CN10K, L3C = "smmuv3_pmcg_0", "imx8_ddr0", "mrvl_ddr_pmu_0", "hisi_sccl0_l3c0"
CASES = [
    (SMMU, ["transaction"]),
    (SMMU, ["transaction,filter_enable=1,filter_span=1,filter_stream_id=0x42", "tlb_miss,filter_enable=1"]),
    (IMX8, ["read-cycles", "cycles"]),
    (IMX8, ["axid-read,axi_id=0x12,axi_mask=0x0f", "write"]),
    (CN10K, ["ddr_hif_rd_access", "ddr_enter_selfref", "ddr_zqlatch", "ddr_ddr_reads", "ddr_ddr_writes"]),
    (L3C, ["l3c_ref", "l3c_hit"]),
    (L3C, ["l3c_ref,tt_req=4,tt_core=3,datasrc_cfg=0xe,datasrc_skt=1"]),
]
# All that chooses what is counted. Linux also presets counters and unmasks interrupts, which we do not.
CONTROLS = {
    SMMU: [*range(0x400, 0x410, 4), *range(0xA00, 0xA10, 4), 0xC00, 0xE04],
    IMX8: [*range(0x00, 0x10, 4), 0x30],
    CN10K: [0x8020, *range(0x8040, 0x8080, 8), 0x80C0],
    L3C: [0x408, 0x1B04, 0x1B20, 0x1B48, 0x1B4C, 0x1BF0, 0x1C00, 0x1D00, 0x1D04],
}
our_registers: list[dict[str, str]] = []


def setUpModule() -> None:
    global models, guest
    models = unittest.enterModuleContext(Models("described", sockets=1, clock="manual", modules=MODULES))
    guest = models.guest


class Case(unittest.TestCase):
    def count(self, command: str, pmu: str, events: list[str]) -> Any:
        """Checks a `stat` against the truth, and returns the controls as they were while it counted."""
        names = [f"{pmu}/{event}/" for event in events]
        # Linux restarts a CN10K whenever an event leaves, which zeroes the counts of any that stay.
        group = "'{" + ",".join(names).replace(pmu, self.name_in_guest(pmu)) + "}'"
        registers = {}

        def note_registers() -> None:
            registers.update(models.inspect(pmu)["registers"])

        truth, rows, text = models.count_with(command, names, group, note_registers)
        self.assertEqual([int(row[0]) for row in rows], truth, text)
        wait_for(lambda: not models.inspect(pmu)["counting"], "the counters to be stopped")
        self.assertEqual(models.inspect(pmu)["faults"], 0)
        return {hex(offset): registers[hex(offset)] for offset in CONTROLS[pmu]}

    @staticmethod
    def name_in_guest(pmu: str) -> str:
        """It is the one that --discover gives, for Linux's drivers too."""
        return guest.run(f"grep -o '{pmu[:-1]}[0-9a-f]*' /etc/found.toml").strip()


class OurDriver(Case):
    def test_it_counts_the_truth_through_discovery_and_dev_mem(self) -> None:
        guest.run("perfcored --discover >/etc/found.toml")
        for pmu, events in CASES:
            our_registers.append(self.count("perfcore --config /etc/found.toml", pmu, events))


class TheKernelsDrivers(Case):
    def test_they_count_the_truth_and_leave_the_registers_as_ours_does(self) -> None:
        models.call("emulator.fault", kind="suspend")  # which resets every register
        for module in MODULES:
            guest.modprobe(module)
        for (pmu, events), ours in zip(CASES, our_registers, strict=True):
            with self.subTest(pmu=pmu, events=events):
                # Linux 6.12 gives every i.MX8M the head start of the cycle counter that it means for the Plus.
                expected = ours | {"0x0": hex(int(ours["0x0"], 16) | 0xF0 << 16)} if pmu == IMX8 else ours
                self.assertEqual(self.count("perf", pmu, events), expected)
