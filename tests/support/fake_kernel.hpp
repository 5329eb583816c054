#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include "backends/host/kernel.hpp"
#include "base/clock.hpp"
#include "tests/support/fake_sysfs.hpp"

namespace perfcore::testing {

/// perf_event_open on a manual clock. An event counts while it and its leader are enabled and it has any
/// counter that it needs, and a task runs until it exits. Hardware events are scheduled as by Linux 6.12,
/// with the writes of its ThunderX2 driver; kernel_habits.hpp holds both to the real ones. It has Linux's
/// accidents, at their worst:
/// - A sibling enabled under a running software leader of another type waits until the leader is restarted,
///   or a sibling of the leader's type is enabled.
/// - The enabled siblings of a stopped leader that is closed wait until they are restarted.
/// - The first hardware sibling of a software group puts every member back as it was opened.
class FakeKernel final : public host::Kernel {
public:
    struct Event {
        host::OpenRequest request;
        int leader = -1;  ///< its own descriptor if it leads
        bool enabled = false;
        bool armed = false;
        bool stranded = false;
        bool in_error = false;
        bool hardware_group = false;
        bool on_counter = false;
        bool halted = false;  ///< on its counter, which another event's stop has stopped
        bool was_running = false;
        int turn = 0;  ///< of a leader, in its queue
        Duration time_enabled{};
        Duration time_running{};
        Duration time_counted{};
    };
    struct Call {
        Time time;
        std::uint32_t type = 0;
        int fd = -1;
        bool enable = false;
    };

    struct DirectEvent {
        host::OpenRequest request;
        std::uint64_t read_format = 0;
        std::optional<std::uint64_t> leader;
    };

    struct Hardware {
        unsigned counters = 4;
        unsigned writes_to_start = 2;
        unsigned writes_to_stop = 1;  ///< beyond those of the read that goes with it
        unsigned writes_to_read = 0;
        bool has_one_enable_bit = false;
    };

    explicit FakeKernel(ManualClock& clock) : clock_(clock), tick_(clock, [this] { rotate(); }) {}

    /// By type.
    std::map<std::uint32_t, Hardware> hardware{{FakeSysfs::l3c_type, {}},
                                               {FakeSysfs::l3c_type + 1, {}},
                                               {FakeSysfs::dmc_type, {}},
                                               {FakeSysfs::dmc_type + 1, {}},
                                               {FakeSysfs::ccpi2_type, {8, 2, 1, 1, true}},
                                               {FakeSysfs::ccpi2_type + 1, {8, 2, 1, 1, true}},
                                               {FakeSysfs::imc_type, {}}};
    /// A count is this rate times the time that the event has run.
    std::function<std::uint64_t(const host::OpenRequest&)> per_second = [](const auto&) { return 1'000'000; };
    /// Runs first in every open, and may give an errno to refuse it with.
    std::function<int(const host::OpenRequest&)> on_open = [](const auto&) { return 0; };
    /// The folder that a private mount of tracefs shows. With none, mounting is not permitted.
    std::optional<std::filesystem::path> private_tracefs;
    host::KernelVersion release{6, 12};
    std::set<std::uint32_t> tracing_types;
    int paranoid_level = 2;
    int ioctl_errno = 0;
    int read_errno = 0;

    /// The open events, by descriptor. No descriptor is used twice.
    std::map<int, Event> events;
    /// Those that `open_direct` has made, by id, open or not.
    std::map<std::uint64_t, DirectEvent> direct_events;
    /// Every enable and disable call that can reach the driver.
    std::vector<Call> calls;
    /// Every time that an event went on or off its counter, for whatever reason: one call on a leader moves
    /// all of its group.
    std::vector<Call> switches;
    /// The register writes to each hardware PMU, by type.
    std::map<std::uint32_t, std::vector<Time>> writes;
    unsigned opens = 0;
    unsigned reads = 0;

    /// The times in `calls` or `switches` for one PMU.
    static std::vector<Time> times_of(const std::vector<Call>& log, std::uint32_t type) {
        std::vector<Time> times;
        for (const Call& call : log) {
            if (call.type == type) times.push_back(call.time);
        }
        return times;
    }

    /// The configs of one PMU's events that are counting now.
    std::multiset<std::uint64_t> running(std::uint32_t type) const {
        std::multiset<std::uint64_t> configs;
        for (const auto& [fd, event] : events) {
            if (event.request.type == type && is_running(event)) configs.insert(event.request.config[0]);
        }
        return configs;
    }

    /// Takes a nanosecond, since an exec shows only in the time that passes after it.
    void exec(int pid) {
        change([&] {
            for (auto& [fd, event] : events) {
                if (event.request.pid == pid && std::exchange(event.armed, false)) turn_on(event);
            }
        });
        clock_.stall(Duration{1});
    }
    void exit(int pid) {
        change([&] { exited_.insert(pid); });
    }
    /// Stops that CPU's events and breaks up their groups.
    void take_offline(int cpu) {
        change([&] {
            for (auto& [fd, event] : events) {
                if (event.request.cpu != cpu) continue;
                event.enabled = false;
                event.leader = fd;
            }
        });
    }
    /// Another perf user takes the counters of the pinned groups.
    void evict_pinned() {
        change([&] {
            for (auto& [fd, event] : events) event.in_error = event.request.pinned && event.enabled;
        });
    }
    /// The task is switched in on the CPU of every PMU.
    void switch_in(int pid) {
        const auto pins = [&](const auto& each) {
            return each.second.request.pid == pid && each.second.request.pinned;
        };
        if (std::ranges::none_of(events, pins)) return;
        change([&] {
            for (const auto& [type, pmu] : hardware) reschedule(type, false);
        });
    }

    int open(const host::OpenRequest& request, int group_fd) override {
        if (const int refusal = on_open(request)) return -refusal;
        if (exited_.contains(request.pid)) return -ESRCH;
        if (group_fd >= 0 && !may_join(request, group_fd)) return -EINVAL;

        const int fd = first_fd + static_cast<int>(opens++);
        change([&] {
            Event& event = events[fd] = {.request = request,
                                         .leader = group_fd >= 0 ? group_fd : fd,
                                         .armed = request.enable_on_exec,
                                         .turn = ++turns_};
            if (hardware.contains(request.type) &&
                !std::exchange(events.at(event.leader).hardware_group, true)) {
                for (Event* member : members(event.leader)) member->enabled = !member->request.disabled;
            }
            if (!request.disabled) turn_on(event);
        });
        return fd;
    }

    int enable(int fd) override { return call(fd, true); }
    int disable(int fd) override { return call(fd, false); }

    int identify(int fd, std::uint64_t& id) override {
        id = id_of(fd);
        return 0;
    }

    int read(int fd, std::span<std::uint64_t> words) override {
        if (read_errno != 0) return -read_errno;
        ++reads;
        change([] {});
        const Event& event = events.at(fd);
        if (event.in_error) return 0;

        const Event& timed = event.request.read_group ? events.at(event.leader) : event;
        std::vector<std::uint64_t> answer{count_of(event), nanoseconds(timed.time_enabled),
                                          nanoseconds(timed.time_running)};
        if (event.request.read_group) {
            answer[0] = members(event.leader).size();
            for (const auto& [other_fd, other] : events) {
                if (other.leader == event.leader)
                    answer.insert(answer.end(), {count_of(other), id_of(other_fd)});
            }
        }
        if (answer.size() > words.size()) return -ENOSPC;
        for (const Event* each : members(event.leader)) {
            if (each->on_counter && (each == &event || event.request.read_group))
                write(*each, &Hardware::writes_to_read);
        }
        std::ranges::copy(answer, words.begin());
        return static_cast<int>(answer.size());
    }

    void close(int fd) override {
        change([&] {
            Event& closed = events.at(fd);
            if (is_running(closed)) switches.push_back({clock_.now(), closed.request.type, fd, false});
            take_off_counter(closed);
            for (auto& [other_fd, other] : events) {
                if (other.leader != fd || other_fd == fd) continue;
                other.stranded = other.enabled && !is_running(other);
                other.leader = other_fd;
                other.hardware_group = closed.hardware_group;
            }
            events.erase(fd);
        });
    }

    /// A direct descriptor is a pipe, and counts nothing.
    int open_direct(const host::OpenRequest& request, std::uint64_t read_format, int group_fd) override {
        if (const int refusal = on_open(request)) return -refusal;
        int ends[2] = {};
        if (::pipe2(ends, O_CLOEXEC) != 0) return -errno;
        ::close(ends[1]);
        struct stat pipe{};
        ::fstat(ends[0], &pipe);
        direct_events[pipe.st_ino] = {request, read_format, direct_id(group_fd)};
        return ends[0];
    }
    std::optional<std::uint64_t> direct_id(int fd) override {
        struct stat file{};
        if (::fstat(fd, &file) != 0 || !direct_events.contains(file.st_ino)) return std::nullopt;
        return file.st_ino;
    }
    bool can_sample_or_trace(int fd) override {
        return tracing_types.contains(direct_events.at(direct_id(fd).value()).request.type);
    }

    host::KernelVersion version() override { return release; }
    std::optional<int> paranoia() override { return paranoid_level; }
    int mount_private_tracefs() override {
        return private_tracefs ? ::open(private_tracefs->c_str(), O_PATH | O_CLOEXEC) : -EPERM;
    }

private:
    static constexpr int first_fd = 1000;

    static std::uint64_t id_of(int fd) { return 7 * static_cast<std::uint64_t>(fd); }

    std::uint64_t count_of(const Event& event) const {
        if (event.request.type == PERF_TYPE_SOFTWARE && event.request.config[0] == PERF_COUNT_SW_DUMMY)
            return 0;
        return static_cast<std::uint64_t>(Uint128{nanoseconds(event.time_counted)} *
                                          per_second(event.request) / 1'000'000'000);
    }

    bool is_enabled(const Event& event) const {
        const Event& leader = events.at(event.leader);
        return event.enabled && leader.enabled && !leader.in_error && !exited_.contains(event.request.pid);
    }
    bool is_running(const Event& event) const {
        return is_enabled(event) && !event.stranded &&
               (event.on_counter || !hardware.contains(event.request.type));
    }

    std::vector<Event*> members(int leader) {
        std::vector<Event*> found;
        for (auto& [fd, event] : events) {
            if (event.leader == leader) found.push_back(&event);
        }
        return found;
    }

    bool may_join(const host::OpenRequest& request, int group_fd) {
        const Event& leader = events.at(group_fd);
        if (leader.leader != group_fd || request.pinned || request.exclusive) return false;
        if (leader.request.pid != request.pid || leader.request.cpu != request.cpu) return false;
        if (!hardware.contains(request.type)) return true;
        unsigned needed = 1;
        for (const Event* member : members(group_fd)) {
            if (!hardware.contains(member->request.type)) continue;
            if (member->request.type != request.type) return false;
            if (member->enabled || member == &leader) ++needed;
        }
        return needed <= hardware.at(request.type).counters;
    }

    void turn_on(Event& event) {
        if (event.enabled && !event.in_error) return;
        event.enabled = true;
        event.in_error = false;
        const Event& leader = events.at(event.leader);
        event.stranded =
            leader.enabled && !leader.hardware_group && leader.request.type != event.request.type;
        if (!leader.enabled) return;
        std::set<std::uint32_t> types;
        for (Event* member : members(event.leader)) {
            member->stranded = member->stranded && event.request.type != leader.request.type;
            if (hardware.contains(member->request.type)) types.insert(member->request.type);
        }
        for (const std::uint32_t type : types) reschedule(type, leader.request.pinned);
    }

    void write(const Event& event, unsigned Hardware::* action) {
        std::vector<Time>& log = writes[event.request.type];
        log.insert(log.end(), hardware.at(event.request.type).*action, clock_.now());
    }

    void set_counter(Event& event, bool on) {
        event.on_counter = on;
        write(event, on ? &Hardware::writes_to_start : &Hardware::writes_to_stop);
        if (!on) write(event, &Hardware::writes_to_read);
        if (!hardware.at(event.request.type).has_one_enable_bit) return;
        for (auto& [fd, other] : events) {
            if (other.request.type == event.request.type) other.halted = !on;
        }
    }
    void take_off_counter(Event& event) {
        if (event.on_counter) set_counter(event, false);
    }

    /// The enabled events of one PMU that are waiting for a counter, group by group, the pinned ones first.
    std::map<std::pair<bool, int>, std::vector<Event*>> waiting_on(std::uint32_t type) {
        std::map<std::pair<bool, int>, std::vector<Event*>> groups;
        for (auto& [fd, event] : events) {
            const Event& leader = events.at(event.leader);
            if (event.request.type == type && is_enabled(event) && !event.stranded && !event.on_counter)
                groups[{!leader.request.pinned, leader.turn}].push_back(&event);
        }
        return groups;
    }

    /// Takes the flexible groups of a PMU off, and perhaps the pinned ones, and puts on whatever fits.
    void reschedule(std::uint32_t type, bool pinned_too) {
        std::size_t free = hardware.at(type).counters;
        for (auto& [fd, event] : events) {
            if (event.request.type != type) continue;
            if (pinned_too || !events.at(event.leader).request.pinned) take_off_counter(event);
            if (event.on_counter) --free;
        }
        for (const auto& [rank, group] : waiting_on(type)) {
            if (Event& leader = events.at(group.front()->leader); group.size() <= free) {
                free -= group.size();
                for (Event* member : group) set_counter(*member, true);
            } else if (leader.request.pinned) {
                leader.in_error = true;
            } else if (!tick_.armed()) {
                tick_.arm(clock_.now() + std::chrono::milliseconds{4});
            }
        }
    }

    void rotate() {
        change([&] {
            for (const auto& [type, pmu] : hardware) {
                if (waiting_on(type).empty()) continue;
                Event* first = nullptr;
                for (auto& [fd, event] : events) {
                    Event& leader = events.at(event.leader);
                    if (event.request.type != type || !event.on_counter || leader.request.pinned) continue;
                    if (first == nullptr || leader.turn < first->turn) first = &leader;
                }
                if (first != nullptr) first->turn = ++turns_;
                reschedule(type, false);
            }
        });
    }

    int call(int fd, bool enable) {
        if (ioctl_errno != 0) return -ioctl_errno;
        Event& event = events.at(fd);
        // To disable a sibling whose leader is stopped never reaches the driver.
        if (enable || events.at(event.leader).enabled)
            calls.push_back({clock_.now(), event.request.type, fd, enable});
        change([&] { enable ? turn_on(event) : void(event.enabled = false); });
        return 0;
    }

    /// Brings the times up to date, makes a change, and logs what it started or stopped.
    void change(const std::function<void()>& make) {
        const Duration passed = clock_.now() - updated_;
        updated_ = clock_.now();
        for (auto& [fd, event] : events) {
            if (is_enabled(event)) event.time_enabled += passed;
            if (is_running(event)) event.time_running += passed;
            if (is_running(event) && !event.halted) event.time_counted += passed;
        }
        make();
        for (auto& [fd, event] : events) {
            if (!is_enabled(event)) take_off_counter(event);
            const bool now = is_running(event);
            if (std::exchange(event.was_running, now) != now) {
                switches.push_back({clock_.now(), event.request.type, fd, now});
            }
        }
    }

    ManualClock& clock_;
    Timer tick_;
    int turns_ = 0;
    Time updated_{};
    std::set<int> exited_;
};

}  // namespace perfcore::testing
