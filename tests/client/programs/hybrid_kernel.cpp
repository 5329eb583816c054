// Preloaded into the daemon, this gives the real kernel two kinds of CPU. The PMU of type 900 has CPU 0, and
// that of type 901 CPU 1. Each of their events counts page faults, and only on its own CPU, so all counts and
// times are the kernel's. As on Apple's CPUs, they refuse an event that does not leave out guests.
//
// The PMU of type 902 counts page faults on every CPU, and has Linux's rule for Intel's topdown events.

#include <cerrno>
#include <cstdarg>
#include <cstring>
#include <set>

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

// NOLINTBEGIN(modernize-avoid-variadic-functions,performance-no-int-to-ptr,modernize-avoid-c-arrays)
extern "C" long syscall(long number, ...) {
    static const auto next = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
    long words[6] = {};
    va_list list;
    va_start(list, number);
    for (long& word : words) word = va_arg(list, long);
    va_end(list);

    perf_event_attr attr{};
    if (number == SYS_perf_event_open) {
        std::memcpy(&attr, reinterpret_cast<const void*>(words[0]), PERF_ATTR_SIZE_VER7);
        const auto type = attr.type == PERF_TYPE_HARDWARE ? attr.config >> PERF_PMU_TYPE_SHIFT : attr.type;
        if (type == 900 || type == 901) {
            if (!attr.exclude_guest) {
                errno = EOPNOTSUPP;
                return -1;
            }
            attr.size = PERF_ATTR_SIZE_VER7;
            attr.type = PERF_TYPE_SOFTWARE;
            attr.config = PERF_COUNT_SW_PAGE_FAULTS;
            words[0] = reinterpret_cast<long>(&attr);
            words[2] = static_cast<long>(type - 900);
        }
        if (type == 902) {
            static std::set<long> slots;
            if (attr.config >= 0x8000 && attr.config <= 0x8700 &&
                !slots.contains(static_cast<int>(words[3]))) {
                errno = EINVAL;
                return -1;
            }
            const bool is_slots = attr.config == 0x400;
            attr.size = PERF_ATTR_SIZE_VER7;
            attr.type = PERF_TYPE_SOFTWARE;
            attr.config = PERF_COUNT_SW_PAGE_FAULTS;
            const long fd = next(number, &attr, words[1], words[2], words[3], words[4]);
            slots.erase(fd);
            if (is_slots && fd >= 0) slots.insert(fd);
            return fd;
        }
    }
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
// NOLINTEND(modernize-avoid-variadic-functions,performance-no-int-to-ptr,modernize-avoid-c-arrays)
