#include "backends/host/host_timeline.hpp"

#include <algorithm>

#include <linux/perf_event.h>

#include "base/error.hpp"

namespace perfcore::host {

namespace {

EventSpec dummy_in(TaskId task, bool disabled, bool inherit, bool enable_on_exec) {
    return {.pmu = "software",
            .task = task,
            .request = {.type = PERF_TYPE_SOFTWARE,
                        .config = {PERF_COUNT_SW_DUMMY},
                        .exclude = {.kernel = true, .hv = true},  // needs no privilege, and loses no time
                        .pid = format_as(task.pid),
                        .disabled = disabled,
                        .inherit = inherit,
                        .enable_on_exec = enable_on_exec}};
}

}  // namespace

HostTimeline::HostTimeline(System system, TaskId task, bool inherit, bool enable_on_exec)
    : anchor_(inherit && !enable_on_exec
                  ? std::make_unique<KernelEvent>(system, dummy_in(task, true, false, false), nullptr)
                  : nullptr),
      dummy_(system, dummy_in(task, enable_on_exec, inherit, enable_on_exec), nullptr),
      waiting_(enable_on_exec) {}

Duration HostTimeline::elapsed() {
    std::array<std::uint64_t, 3> words{};
    try {
        dummy_.read(words);
    } catch (const Refusal&) {
        return elapsed_;
    }
    return elapsed_ = std::max(elapsed_, Duration{words[1]});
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
