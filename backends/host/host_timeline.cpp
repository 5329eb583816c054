#include "backends/host/host_timeline.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore::host {

namespace {

EventSpec dummy_in(TaskId task, bool disabled, bool inherit, bool enable_on_exec) {
    return {.pmu = "software",
            .task = task,
            .request = as_dummy({.pid = format_as(task.pid),
                                 .disabled = disabled,
                                 .inherit = inherit,
                                 .enable_on_exec = enable_on_exec})};
}

}  // namespace

HostTimeline::HostTimeline(System system, TaskId task, bool inherit, bool enable_on_exec)
    : anchor_(inherit && !enable_on_exec
                  ? std::make_unique<KernelEvent>(system, dummy_in(task, true, false, false), nullptr,
                                                  KernelEvent::TaskCheck::by_caller)
                  : nullptr),
      dummy_(system, dummy_in(task, enable_on_exec, inherit, enable_on_exec), nullptr,
             KernelEvent::TaskCheck::by_caller),
      waiting_(enable_on_exec) {
    require_task(system.machine, task);
}

HostTimeline::HostTimeline(System system, int cgroup, int cpu)
    : dummy_(system, {.pmu = "software", .request = as_dummy({.cpu = cpu, .cgroup = cgroup})}, nullptr),
      waiting_(false) {}

HostTimeline::HostTimeline(System system, const Saved& saved, ReceivedDescriptors& received)
    : anchor_(saved.anchor ? std::make_unique<KernelEvent>(system, *saved.anchor, received) : nullptr),
      dummy_(system, saved.dummy, received),
      waiting_(saved.waiting),
      elapsed_(saved.elapsed) {}

HostTimeline::Saved HostTimeline::save(LentDescriptors& lent) const {
    return {anchor_ ? std::optional(anchor_->save(lent)) : std::nullopt, dummy_.save(lent), waiting_,
            elapsed_};
}

Duration HostTimeline::elapsed() {
    std::array<std::uint64_t, 3> words{};
    try {
        dummy_.read(words);
    } catch (const Refusal&) {
        return elapsed_;
    }
    const bool of_cgroup = dummy_.spec().request.cgroup >= 0;  // Its time_enabled can be false.
    return elapsed_ = std::max(elapsed_, Duration{words[of_cgroup ? 2 : 1]});
}

bool HostTimeline::is_unused() {
    std::array<std::uint64_t, 3> words{};
    return !dummy_.read(words).empty() && words[1] == 0;
}

bool HostTimeline::awaits_exec() { return waiting_ = waiting_ && elapsed() == Duration{}; }

void HostTimeline::begin_now() {
    if (!awaits_exec()) return;
    dummy_.set_enabled(true);
    waiting_ = false;
    for (const auto& follower : std::exchange(groups_, {})) {
        if (const auto group = follower.lock()) group->begin_now();
    }
}

void HostTimeline::follow(std::weak_ptr<TimelineFollower> group) {
    if (!waiting_) return;
    std::erase_if(groups_, [](const auto& follower) { return follower.expired(); });
    groups_.push_back(std::move(group));
}

}  // namespace perfcore::host
