#pragma once

// What Linux and its ThunderX2 driver write for a few sequences of calls. The same table runs on the real
// ones in a QEMU guest, judged by the emulated block's own log, and on the fake kernel, so the two must
// agree.

#include <array>
#include <functional>
#include <string>
#include <vector>

#include <linux/perf_event.h>

#include "backends/host/kernel.hpp"
#include "base/units.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::testing {

/// A program that calls the kernel itself, for events of one PMU. Its events are closed at its end.
class PerfUser {
public:
    /// `sleep` must let time pass with this task off its CPU, which is the PMU's.
    PerfUser(host::Kernel& kernel, std::uint32_t type, int cpu, std::function<void(Duration)> sleep)
        : kernel_(kernel), type_(type), cpu_(cpu), sleep_(std::move(sleep)) {}
    PerfUser(const PerfUser&) = delete;
    PerfUser& operator=(const PerfUser&) = delete;
    ~PerfUser() {
        for (; !fds_.empty(); fds_.pop_back()) kernel_.close(fds_.back());
    }

    /// Opens and enables events one after another.
    void start(unsigned events, bool pinned = false) {
        for (unsigned i = 0; i < events; ++i) kernel_.enable(open({.disabled = true, .pinned = pinned}, -1));
    }
    void start_group(unsigned events) {
        const int leader = open({.disabled = true, .pinned = true}, -1);
        for (unsigned i = 1; i < events; ++i) open({}, leader);
        kernel_.enable(leader);
    }
    void disable(std::size_t event) { kernel_.disable(fds_.at(event)); }

    /// Gives this task a pinned software event, and has it switched in ten times.
    void sleep_and_wake() {
        fds_.push_back(kernel_.open({.type = PERF_TYPE_SOFTWARE, .pid = 0, .pinned = true}, -1));
        REQUIRE(fds_.back() >= 0);
        for (int i = 0; i < 10; ++i) sleep_(std::chrono::milliseconds{2});
    }
    void sleep(Duration time) { sleep_(time); }

    /// It takes two reads.
    bool counts(std::size_t event) {
        const std::uint64_t before = read(event)[0];
        sleep_(std::chrono::milliseconds{20});
        return read(event)[0] > before;
    }
    bool was_multiplexed(std::size_t event) {
        const auto [count, enabled, running] = read(event);
        return running < enabled;
    }
    bool is_in_error(std::size_t event) { return kernel_.read(fds_.at(event), {}) == 0; }

private:
    int open(host::OpenRequest request, int leader) {
        request.type = type_;
        request.config[0] = fds_.size() + 1;
        request.cpu = cpu_;
        fds_.push_back(kernel_.open(request, leader));
        REQUIRE(fds_.back() >= 0);
        return fds_.back();
    }
    std::array<std::uint64_t, 3> read(std::size_t event) {
        std::array<std::uint64_t, 3> words{};
        REQUIRE(kernel_.read(fds_.at(event), words) == 3);
        return words;
    }

    host::Kernel& kernel_;
    std::uint32_t type_;
    int cpu_;
    std::function<void(Duration)> sleep_;
    std::vector<int> fds_;
};

struct KernelHabit {
    std::string name;
    std::string block;
    /// With those of the closes.
    std::size_t writes = 0;
    /// Where the number depends on time or on the scheduler, `writes` is the least.
    bool or_more = false;
    void (*run)(PerfUser&) = nullptr;
};

inline const std::vector<KernelHabit> kernel_habits{
    {"each enable restarts the others", "l3c", 2 + 5 + 8 + 11 + 4, false,
     [](PerfUser& user) { user.start(4); }},
    {"pinned or not", "dmc", 2 + 5 + 8 + 11 + 4, false, [](PerfUser& user) { user.start(4, true); }},
    {"a group starts once, and reads are free", "l3c", 8 + 4, false,
     [](PerfUser& user) {
         user.start_group(4);
         CHECK(user.counts(3));
     }},
    {"a flexible event restarts no pinned one", "dmc", 4 + 2 + 3, false,
     [](PerfUser& user) {
         user.start_group(2);
         user.start(1);
     }},
    {"a task with a pinned event restarts the flexible ones", "l3c", 2 + (10 * 3) + 1, true,
     [](PerfUser& user) {
         user.start(1);
         user.sleep_and_wake();
     }},
    {"and leaves the pinned ones alone", "l3c", 8 + 4, false,
     [](PerfUser& user) {
         user.start_group(4);
         user.sleep_and_wake();
     }},
    {"flexible events that do not fit are multiplexed", "dmc", 50 + (5 * 12), true,
     [](PerfUser& user) {
         user.start(6);
         user.sleep(std::chrono::milliseconds{200});
         CHECK(user.was_multiplexed(0));
     }},
    {"a pinned one goes into error, which a short read shows", "l3c", 8 + 12 + 4, false,
     [](PerfUser& user) {
         user.start_group(4);
         user.start(1, true);
         CHECK_FALSE(user.is_in_error(0));
         CHECK(user.is_in_error(4));
     }},
    {"a read of CCPI2 is a write, and a stop is two", "ccpi2", 6 + 2 + 6, false,
     [](PerfUser& user) {
         user.start_group(3);
         CHECK(user.counts(0));
     }},
    {"to stop one CCPI2 event stops them all", "ccpi2", 2 + 6 + 2 + 2 + 2, false,
     [](PerfUser& user) {
         user.start(2);
         user.disable(1);
         CHECK_FALSE(user.counts(0));
     }},
};

}  // namespace perfcore::testing
