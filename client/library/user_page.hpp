#pragma once

// Reads a running event with no system call, from its counter and the page that the kernel keeps for it. The
// page says which counter has the event, and what to add to that counter and to the CPU's clock.

#include <atomic>
#include <cstdint>
#include <optional>

#include <linux/perf_event.h>

namespace perfcore::client {

struct UserReading {
    std::uint64_t value = 0;
    std::uint64_t enabled_ns = 0;
    std::uint64_t running_ns = 0;
};

/// The instructions of this CPU. On other architectures no page is mapped.
struct ThisCpu {
#if defined(__x86_64__)
    static constexpr bool is_supported = true;
    static std::uint64_t clock() { return __builtin_ia32_rdtsc(); }
    static std::uint64_t counter(unsigned number) {
        __builtin_ia32_lfence();  // Or the read could overtake the code that it is to count.
        return __builtin_ia32_rdpmc(static_cast<int>(number));
    }
#elif defined(__aarch64__)
    static constexpr bool is_supported = true;
    static std::uint64_t clock() {
        std::uint64_t ticks = 0;
        asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
    // A counter's number is part of the instruction. PMSELR_EL0 could choose it, but only the kernel may
    // write that.
    template <unsigned Number = 0>
    static std::uint64_t counter(unsigned number) {
        constexpr unsigned cycle_counter = 31;
        std::uint64_t value = 0;
        if constexpr (Number < cycle_counter) {
            if (number != Number) return counter<Number + 1>(number);
            asm volatile("isb; mrs %0, pmevcntr%c1_el0" : "=r"(value) : "i"(Number));
        } else if (number == cycle_counter) {
            asm volatile("isb; mrs %0, pmccntr_el0" : "=r"(value));
        } else {
            asm volatile("isb; mrs %0, s3_3_c9_c4_0" : "=r"(value));  // PMICNTR_EL0, of Armv8.9
        }
        return value;
    }
#else
    static constexpr bool is_supported = false;
    static std::uint64_t clock() { return 0; }
    static std::uint64_t counter(unsigned /*number*/) { return 0; }
#endif
};

/// Without the clock's conversion the page's times are those of the last context switch.
inline bool allows_user_read(const volatile perf_event_mmap_page& page) {
    return page.cap_user_rdpmc && page.cap_user_time;
}

/// Nothing if it takes a system call just now. Only the event's own thread may call this.
template <typename Cpu = ThisCpu>
std::optional<UserReading> read_user_page(const volatile perf_event_mmap_page& page) {
    // For a topdown metric, Intel's index names a register of fractions, which only the kernel can convert.
    constexpr std::uint32_t is_fraction = 1U << 29U;
    for (;;) {
        const std::uint32_t version = page.lock;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const std::uint32_t index = page.index;
        if (!allows_user_read(page) || index == 0 || ((index - 1) & is_fraction) != 0) return std::nullopt;

        const unsigned unused_bits = 64U - page.pmc_width;
        const auto raw = static_cast<std::int64_t>(Cpu::counter(index - 1) << unused_bits) >> unused_bits;
        std::uint64_t ticks = Cpu::clock();
        if (page.cap_user_time_short)
            ticks = page.time_cycles + ((ticks - page.time_cycles) & page.time_mask);
        const auto scaled =
            __extension__ static_cast<unsigned __int128>(ticks) * page.time_mult >> page.time_shift;
        const std::uint64_t since_update = page.time_offset + static_cast<std::uint64_t>(scaled);
        const UserReading reading{static_cast<std::uint64_t>(page.offset) + static_cast<std::uint64_t>(raw),
                                  page.time_enabled + since_update, page.time_running + since_update};

        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (page.lock == version) return reading;
    }
}

}  // namespace perfcore::client
