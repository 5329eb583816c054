"""perf_event_open as programs make it, where the kernel refuses and perfcore exec gives a direct descriptor."""

import ctypes
import errno
import fcntl
import mmap
import os
import struct
import threading
import unittest

LIBC = ctypes.CDLL(None, use_errno=True)
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
ENABLE = 0x2400
PAGE_FAULTS, MINOR_FAULTS = 2, 5
DISABLED, INHERIT, PINNED, USER_ONLY, MMAP = 1, 2, 4, 0x60, 1 << 8
INHERIT_THREAD, REMOVE_ON_EXEC = 1 << 35, 1 << 36
GROUP, CLOEXEC = 8, 8


def open_event(config: int, bits: int = 0, leader: int = -1, read_format: int = 0, flags: int = 0) -> int:
    attr = struct.pack("IIQQQQQ", 1, 128, config, 0, 0, read_format, bits | USER_ONLY).ljust(128, b"\0")
    fd = LIBC.syscall(PERF_EVENT_OPEN, attr, 0, -1, leader, ctypes.c_ulong(flags))
    return int(fd) if fd >= 0 else -ctypes.get_errno()


def touch(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


class Calls(unittest.TestCase):
    def opened(self, fd: int) -> int:
        self.assertGreaterEqual(fd, 0)
        self.addCleanup(os.close, fd)
        return fd

    def test_a_group_as_google_benchmark_opens_it(self) -> None:
        leader = self.opened(open_event(PAGE_FAULTS, DISABLED | INHERIT | PINNED, read_format=GROUP))
        self.opened(open_event(MINOR_FAULTS, INHERIT, leader, GROUP))
        touch(500)
        fcntl.ioctl(leader, ENABLE)
        touch(200)
        members, faults, minor_faults = struct.unpack("3Q", os.read(leader, 100))
        self.assertEqual((members, minor_faults), (2, faults))
        self.assertAlmostEqual(faults, 210, delta=10)

    def test_it_is_the_kernels_and_can_be_mapped(self) -> None:
        for flags in 0, CLOEXEC:
            fd = self.opened(open_event(PAGE_FAULTS, flags=flags))
            self.assertEqual(os.readlink(f"/proc/self/fd/{fd}"), "anon_inode:[perf_event]")
            self.assertEqual(os.get_inheritable(fd), flags == 0)
            mmap.mmap(fd, mmap.PAGESIZE).close()

    def test_pid_0_is_the_calling_thread(self) -> None:
        def count() -> None:
            found.append(open_event(PAGE_FAULTS))
            touch(200)

        found: list[int] = []
        thread = threading.Thread(target=count)
        thread.start()
        thread.join()
        touch(500)
        self.assertAlmostEqual(struct.unpack("Q", os.read(self.opened(found[0]), 8))[0], 225, delta=25)

    def test_closed_events_leave_the_quota(self) -> None:
        for _ in range(20):
            leader = open_event(PAGE_FAULTS)
            os.close(open_event(MINOR_FAULTS, leader=leader))
            os.close(leader)
        for _ in range(4):
            self.opened(open_event(PAGE_FAULTS))
        self.assertEqual(open_event(PAGE_FAULTS), -errno.EMFILE)

    def test_what_would_be_left_out_is_refused(self) -> None:
        for bits in MMAP, INHERIT | INHERIT_THREAD, REMOVE_ON_EXEC:
            self.assertEqual(open_event(PAGE_FAULTS, bits), -errno.EPERM)
        self.assertEqual(open_event(PAGE_FAULTS, read_format=1 << 20), -errno.EPERM)

    def test_a_bad_leader_or_event_gets_the_kernels_errno(self) -> None:
        for leader in 0, 999:
            self.assertEqual(open_event(PAGE_FAULTS, leader=leader), -errno.EBADF)
        self.assertEqual(open_event(1000), -errno.ENOENT)


unittest.main()
