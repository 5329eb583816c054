"""The real buses, against the devices that QEMU models."""

import unittest

from guest import Guest

guest: Guest


def setUpModule() -> None:
    global guest
    guest = unittest.enterModuleContext(Guest(modules=["msr"]))


class Host(unittest.TestCase):
    def test_the_kernels_own_pmus_are_offered(self) -> None:
        self.assertIn("software (driver host)", guest.run("perfcored --check"))
