#include "backends/host/trial_groups.hpp"

#include <array>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::host {
namespace {

std::size_t hash_of(const std::vector<EventSpec>& events) {
    std::size_t sum = 0;  // so that the order does not matter
    for (const EventSpec& event : events) {
        const auto& [user, kernel, hv, idle, host, guest] = event.request.exclude;
        sum += std::hash<std::string>{}(
            fmt::format("{} {} {}", event.request.type, fmt::join(event.request.config, " "),
                        fmt::join(std::array{user, kernel, hv, idle, host, guest}, " ")));
    }
    return sum;
}

}  // namespace

bool TrialGroups::fit_together(std::vector<EventSpec> events) {
    constexpr std::size_t most_verdicts = 65'536;
    // A PMU that took so many is one whose events need no counter.
    if (events.size() < 2 || events.size() > max_counters) return true;
    const std::size_t key = hash_of(events);
    if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
    if (verdicts_.size() == most_verdicts) verdicts_.clear();

    // A task's events are tried on this process, since the task could exit meanwhile.
    const bool in_task = events.front().task.has_value();
    const int cpu = events.front().request.cpu;
    KernelEvents group;
    try {
        for (EventSpec& event : events) {
            event.task.reset();
            event.request = {.type = event.request.type,
                             .config = event.request.config,
                             .exclude = event.request.exclude,
                             .pid = in_task ? 0 : -1,
                             .cpu = in_task ? -1 : cpu,
                             .disabled = group.empty(),
                             .enable_on_exec = group.empty()};  // or Arm's drivers would not count the leader
            group.open(system_, std::move(event));
        }
    } catch (const Refusal& refusal) {
        const bool no_room = refusal.code() == EINVAL || refusal.code() == ENOSPC || refusal.code() == EAGAIN;
        return group.empty() || !no_room || (verdicts_[key] = false);
    }
    return verdicts_[key] = true;
}

}  // namespace perfcore::host
