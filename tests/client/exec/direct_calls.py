"""perf_event_open, read and ioctl as a program makes them, under `perfcore exec` on the machine `generic`.

The arguments are this architecture's numbers for perf_event_open, IOC_ENABLE and IOC_ID.
"""

import ctypes
import errno
import fcntl
import os
import struct
import subprocess
import sys
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemon import call

PERF_EVENT_OPEN, ENABLE, ID = map(int, sys.argv[1:])
DISABLE, REFRESH, RESET = ENABLE + 1, ENABLE + 2, ENABLE + 3
FORMAT_TIMES, FORMAT_ID, FORMAT_GROUP, FORMAT_LOST = 3, 4, 8, 16
DISABLED, PINNED = 1, 4
SECOND = 10**9
EMU_CPU = int(Path(os.environ["SYSFS_PATH"], "bus/event_source/devices/emu_cpu/type").read_text())
LIBC = ctypes.CDLL(None, use_errno=True)


def open_event(
    config: int = 1,
    *,
    pmu: int = EMU_CPU,
    read_format: int = FORMAT_TIMES,
    bits: int = 0,
    pid: int = -1,
    cpu: int = 0,
    leader: int = -1,
    flags: int = 0,
) -> int:
    attr = struct.pack("=IIQ16xQQ16x", pmu, 0, config, read_format, bits)
    fd: int = LIBC.syscall(ctypes.c_long(PERF_EVENT_OPEN), attr, pid, cpu, leader, ctypes.c_ulong(flags))
    if fd < 0:
        raise OSError(ctypes.get_errno(), "perf_event_open")
    return fd


def words(fd: int) -> list[int]:
    return list(memoryview(os.read(fd, 4096)).cast("Q"))


def id_of(fd: int) -> int:
    return int.from_bytes(fcntl.ioctl(fd, ID, bytes(8)), sys.byteorder)


def pass_second() -> None:
    call("emulator.advance", ns=SECOND)


def open_events() -> int:
    """Any call makes the broker release the closed events first."""
    marker = open_event(0xFF, bits=DISABLED)
    count: int = next(pmu["open_events"] for pmu in call("status")["pmus"] if pmu["name"] == "emu_cpu")
    os.close(marker)
    return count - 1


class DirectCalls(unittest.TestCase):
    def setUp(self) -> None:
        call("emulator.set_rate", event="emu_cpu/event=1/", per_second=1000)
        call("emulator.set_rate", event="emu_cpu/event=2/", per_second=2000)

    def tearDown(self) -> None:
        os.closerange(3, 1000)
        self.assertEqual(open_events(), 0)

    def test_multiplexed_counts_never_fall_in_a_loop_of_enables_and_disables(self) -> None:
        fds = [open_event(config, bits=DISABLED) for config in range(1, 19)]
        before = 0
        for _ in range(3):
            for fd in fds:
                fcntl.ioctl(fd, ENABLE, 0)
            call("emulator.advance", ns=SECOND // 10)
            for fd in fds:
                fcntl.ioctl(fd, DISABLE, 0)
            self.assertGreater(count := words(fds[0])[0], before)
            before = count

    def assert_fails(self, code: int, action: Callable[[], object]) -> None:
        with self.assertRaises(OSError) as caught:
            action()
        self.assertEqual(caught.exception.errno, code)

    def test_enable_disable_and_reset(self) -> None:
        fd = open_event(bits=DISABLED)
        pass_second()
        fcntl.ioctl(fd, ENABLE)
        pass_second()
        fcntl.ioctl(fd, DISABLE)
        pass_second()
        self.assertEqual(words(fd), [1000, SECOND, SECOND])
        fcntl.ioctl(fd, RESET)
        fcntl.ioctl(fd, ENABLE)
        pass_second()
        self.assertEqual(words(fd), [1000, 2 * SECOND, 2 * SECOND])

    def test_layouts(self) -> None:
        leader = open_event(read_format=FORMAT_GROUP | FORMAT_TIMES | FORMAT_ID)
        member = open_event(2, read_format=FORMAT_ID | FORMAT_LOST, leader=leader)
        pass_second()
        self.assertEqual(words(leader), [2, SECOND, SECOND, 1000, id_of(leader), 2000, id_of(member)])
        self.assertEqual(words(member), [2000, id_of(member), 0])
        self.assertNotEqual(id_of(leader), id_of(member))
        self.assert_fails(errno.ENOSPC, lambda: os.read(leader, 55))
        fcntl.ioctl(member, RESET, 1)
        self.assertEqual(words(leader)[3::2], [0, 0])

    def test_members_outlive_their_leader(self) -> None:
        leader = open_event()
        members = [open_event(2, read_format=FORMAT_GROUP, leader=leader) for _ in range(2)]
        os.close(leader)
        self.assertEqual(open_events(), 2)
        pass_second()
        self.assertEqual([words(fd) for fd in members], [[1, 2000], [1, 2000]])

    def test_an_event_lives_until_its_last_copy_is_closed(self) -> None:
        fd = open_event()
        copy = os.dup(fd)
        os.close(fd)
        pass_second()
        self.assertEqual(words(copy)[0], 1000)
        self.assert_fails(errno.EBADF, lambda: words(fd))
        if (child := os.fork()) == 0:
            os._exit(0 if words(copy)[0] == 1000 else 1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        reader = f"import os; os.write(1, os.read({copy}, 24))"
        after_exec = subprocess.check_output([sys.executable, "-Sc", reader], pass_fds=[copy])
        self.assertEqual(struct.unpack("=3Q", after_exec)[0], 1000)
        self.assertEqual(open_events(), 1)

    def test_close_on_exec_is_as_asked(self) -> None:
        self.assertTrue(os.get_inheritable(open_event()))
        self.assertFalse(os.get_inheritable(open_event(flags=8)))

    def test_a_closed_event_does_not_compete_with_the_next(self) -> None:
        for first in range(10, 130, 6):
            fds = [open_event(config, bits=PINNED) for config in range(first, first + 6)]
            self.assertEqual([len(words(fd)) for fd in fds], [3] * 6)
            for fd in fds:
                os.close(fd)

    def test_threads(self) -> None:
        shared = [open_event(1), open_event(2)]
        pass_second()

        def work(turn: int) -> int:
            os.close(open_event(turn, bits=DISABLED))
            return words(shared[turn % 2])[0]

        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(work, range(200))), [1000, 2000] * 100)

    def test_a_generic_event_can_name_the_pmu(self) -> None:
        call("emulator.set_rate", event="emu_cpu/instructions/", per_second=5000)
        instructions = open_event(EMU_CPU << 32 | 1, pmu=0)
        pass_second()
        self.assertEqual(words(instructions)[0], 5000)
        self.assert_fails(errno.ENOENT, lambda: open_event(EMU_CPU << 32 | 99, pmu=0))

    def test_refusals(self) -> None:
        ours = open_event()
        self.assert_fails(errno.EOPNOTSUPP, lambda: open_event(pid=0))
        self.assert_fails(errno.EINVAL, lambda: open_event(cpu=-1))
        self.assert_fails(errno.EINVAL, lambda: open_event(read_format=32))
        self.assert_fails(errno.ENOENT, lambda: open_event(0x10000))
        self.assert_fails(errno.ENOENT, lambda: open_event(pmu=EMU_CPU + 1))
        self.assert_fails(errno.EINVAL, lambda: open_event(pmu=1, leader=ours))
        self.assert_fails(errno.EINVAL, lambda: open_event(leader=0))
        self.assert_fails(errno.EINVAL, lambda: open_event(cpu=1, leader=ours))
        self.assert_fails(errno.EINVAL, lambda: fcntl.ioctl(ours, REFRESH, 1))
        self.assertEqual(open_events(), 1)

    def test_other_pipes_fail_as_ever(self) -> None:
        _, writing = os.pipe()
        self.assert_fails(errno.EBADF, lambda: os.read(writing, 24))
        self.assert_fails(errno.ENOTTY, lambda: fcntl.ioctl(writing, ENABLE))


unittest.main(argv=sys.argv[:1])
