"""Runs the named suites, or all. Tests run in the order written, since some steps cannot be undone."""

import importlib
import sys
import unittest
from pathlib import Path

from initramfs import ARM64_ROOTS


class InOrderWritten(unittest.TestLoader):
    def getTestCaseNames(self, testCaseClass: type[unittest.TestCase]) -> list[str]:
        return [name for name in vars(testCaseClass) if name.startswith("test")]

    def loadTestsFromFile(self, suite: str) -> unittest.TestSuite:
        defined = vars(importlib.import_module(f"{suite}_test")).values()
        cases = [each for each in defined if isinstance(each, type) and issubclass(each, unittest.TestCase)]
        return unittest.TestSuite(map(self.loadTestsFromTestCase, cases))


class Tally(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passed += 1


def main(asked: list[str]) -> int:
    folder = Path(__file__).parent / ("arm64" if ARM64_ROOTS else ".")
    sys.path.append(str(folder))
    known = sorted(file.name.removesuffix("_test.py") for file in folder.glob("*_test.py"))
    for suite in asked:
        if suite not in known:
            print(f"There is no suite '{suite}'; choose among {', '.join(known)}.", file=sys.stderr)
            return 2
    tests = unittest.TestSuite(map(InOrderWritten().loadTestsFromFile, asked or known))
    count = tests.countTestCases()
    result = unittest.TextTestRunner(sys.stdout, verbosity=2, resultclass=Tally).run(tests)
    assert isinstance(result, Tally)
    # A test that was skipped, or whose guest did not boot, has failed.
    print(f"{result.passed} passed, {count - result.passed} failed")
    return 0 if result.wasSuccessful() and result.passed == count > 0 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
