#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/host/kernel.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"

namespace perfcore::host {

/// The kernel and the machine that it runs. Both outlive every PMU, event and timeline.
struct System {
    Kernel& kernel;
    const Machine& machine;
};

/// An open request, with what it takes to check and explain it.
struct EventSpec {
    std::string pmu;
    bool uncore = false;
    std::optional<TaskId> task;
    OpenRequest request;
    bool has_counters = false;  ///< so the kernel may multiplex it
    bool confined = false;      ///< It follows a task, and counts on only some CPUs.
};

/// One descriptor from perf_event_open. A call that fails is a Refusal with the kernel's errno and its likely
/// cause.
class KernelEvent {
public:
    /// Refuses with ESRCH unless the pid stands for `spec.task` both before and after.
    KernelEvent(System system, EventSpec spec, const KernelEvent* leader);
    KernelEvent(const KernelEvent&) = delete;
    KernelEvent& operator=(const KernelEvent&) = delete;
    ~KernelEvent() { kernel_.close(fd_); }

    const EventSpec& spec() const { return spec_; }
    /// Its number in a group read.
    std::uint64_t id() const { return id_; }

    void set_enabled(bool enabled);
    /// The part of `words` that was filled, which is none for an event in the kernel's error state.
    std::span<const std::uint64_t> read(std::span<std::uint64_t> words);
    /// Unlike a read, this does not reach the hardware.
    bool is_in_error();

private:
    void check(int result, std::string_view action) const;

    Kernel& kernel_;
    EventSpec spec_;
    int fd_ = -1;
    std::uint64_t id_ = 0;
};

/// The descriptors of one group, leader first. The leader is closed last, or it would set its siblings free.
class KernelEvents : public std::vector<std::unique_ptr<KernelEvent>> {
public:
    KernelEvents() = default;
    KernelEvents(const KernelEvents&) = delete;
    KernelEvents& operator=(const KernelEvents&) = delete;
    ~KernelEvents() { close(); }

    void open(System system, EventSpec spec) {
        push_back(std::make_unique<KernelEvent>(system, std::move(spec), empty() ? nullptr : front().get()));
    }
    void close() {
        while (!empty()) pop_back();
    }
};

/// For an event that is pinned in the kernel, and that the kernel has put in its error state.
Refusal no_counter_for(const EventSpec& spec);

}  // namespace perfcore::host
