#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "backends/host/kernel.hpp"
#include "base/descriptor_table.hpp"
#include "base/error.hpp"
#include "base/file_descriptor.hpp"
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
    std::uint64_t cgroup_id = 0;
    OpenRequest request;
    bool has_counters = false;  ///< so the kernel may multiplex it
    bool confined = false;      ///< It follows a task, and counts on only some CPUs.
    bool may_pool = false;      ///< Its PMU has no write limit, which would not allow for a pool's calls.
};

using GroupBuffer = boost::container::small_vector<std::uint64_t, 16>;

/// One descriptor from perf_event_open. A call that fails is a Refusal with the kernel's errno and its likely
/// cause.
class KernelEvent {
public:
    /// Each check reads a file of /proc, so a caller that has a cheaper proof can make them itself.
    enum class TaskCheck { before_and_after, by_caller };

    struct Saved {
        SavedDescriptor fd{};
        EventSpec spec;  ///< Its `request.cgroup` only says whether there is a cgroup.
        std::uint64_t id = 0;
    };

    KernelEvent(System system, const Saved& saved, ReceivedDescriptors& received);
    /// Refuses with ESRCH unless the pid stands for `spec.task`.
    KernelEvent(System system, EventSpec spec, const KernelEvent* leader,
                TaskCheck task_check = TaskCheck::before_and_after);
    KernelEvent(const KernelEvent&) = delete;
    KernelEvent& operator=(const KernelEvent&) = delete;
    ~KernelEvent() { kernel_.close(fd_); }

    const EventSpec& spec() const { return spec_; }
    Saved save(LentDescriptors& lent) const { return {lent.add(fd_), spec_, id_}; }
    /// Its number in a group read.
    std::uint64_t id() const { return id_; }

    void set_enabled(bool enabled);
    /// The part of `words` that was filled, which is none for an event in the kernel's error state.
    std::span<const std::uint64_t> read(std::span<std::uint64_t> words);
    /// The same, but the buffer grows if the kernel's group has more members than
    /// expected, which are closed ones that another process still holds.
    std::span<const std::uint64_t> read_group(GroupBuffer& buffer);
    /// Unlike a read, this does not reach the hardware.
    bool is_in_error();
    /// For a leader with `read_group`. This does not reach the hardware either.
    bool has_siblings();

private:
    void check(int result, std::string_view action) const;

    Kernel& kernel_;
    EventSpec spec_;
    int fd_ = -1;
    std::uint64_t id_ = 0;
};

/// What a read of an event with `read_group` has given.
struct GroupReading {
    static constexpr std::size_t words_for(std::size_t members) { return 3 + (2 * members); }

    Duration enabled() const { return Duration{words[1]}; }
    Duration running() const { return Duration{words[2]}; }
    /// A member that the kernel has let go of is read alone. Nothing if it is then in the error state.
    std::optional<std::uint64_t> count_of(KernelEvent& member) const;

    std::span<const std::uint64_t> words;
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

/// An event to give away. It is refused as a KernelEvent would be.
FileDescriptor open_direct(System system, const EventSpec& spec, std::uint64_t read_format, int leader_fd);

void require_task(const Machine& machine, const std::optional<TaskId>& task);

/// For an event that is pinned in the kernel, and that the kernel has put in its error state.
Refusal no_counter_for(const EventSpec& spec);

}  // namespace perfcore::host
