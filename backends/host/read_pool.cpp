#include "backends/host/read_pool.hpp"

#include <utility>

#include <linux/perf_event.h>

namespace perfcore::host {
namespace {

EventSpec dummy_on(int cpu, bool disabled) {
    return {.pmu = "software", .request = as_dummy({.cpu = cpu, .disabled = disabled, .read_group = true})};
}

// In the kernel each of the two clocks is a PMU of its own.
bool has_pmu_of_dummy(const OpenRequest& request) {
    return request.type == PERF_TYPE_SOFTWARE && request.config[0] != PERF_COUNT_SW_CPU_CLOCK &&
           request.config[0] != PERF_COUNT_SW_TASK_CLOCK;
}

}  // namespace

ReadPool::ReadPool(System system, int cpu)
    : system_(system),
      leader_(system, dummy_on(cpu, false), nullptr),
      spare_(system, dummy_on(cpu, true), &leader_) {}

std::unique_ptr<KernelEvent> ReadPool::open(EventSpec spec) {
    fetched_in_.reset();
    return std::make_unique<KernelEvent>(system_, std::move(spec), &leader_);
}

// To enable an event makes the kernel schedule the groups of that event's PMU, and ours is filed under its
// leader's. To restart the leader would cost the other members some counts, so a spare of its PMU is enabled.
void ReadPool::note_switch(const KernelEvent& member, bool enabled) {
    fetched_in_.reset();
    if (!enabled || has_pmu_of_dummy(member.spec().request)) return;
    spare_.set_enabled(true);
    spare_.set_enabled(false);
}

Reading ReadPool::read(KernelEvent& member, std::optional<OperationId> operation) {
    if (!operation || fetched_in_ != operation) {
        words_.resize(GroupReading::words_for(most_members + 2));
        words_.resize(leader_.read_group(words_).size());
        fetched_in_ = operation;
    }
    const GroupReading all{{words_.data(), words_.size()}};
    return {.raw = all.count_of(member).value_or(0), .times = Reading::Times{all.enabled(), all.running()}};
}

bool ReadPools::can_hold(const OpenRequest& request) {
    return (request.type == PERF_TYPE_SOFTWARE || request.type == PERF_TYPE_TRACEPOINT) && request.pid < 0 &&
           request.cgroup < 0 && !request.pinned && !request.exclusive;
}

std::shared_ptr<ReadPool> ReadPools::choose(System system, int cpu) {
    for (auto each = pools_.begin(); each != pools_.end();) {
        const bool is_full = std::cmp_greater_equal(each->use_count(), ReadPool::most_members);
        auto pool = each->lock();
        if (pool && !is_full && pool->is_whole()) return pool;
        each = is_full ? std::next(each) : pools_.erase(each);
    }
    if (weak_from_this().use_count() == 1) return nullptr;
    auto pool = std::make_shared<ReadPool>(system, cpu);
    pools_.push_back(pool);
    return pool;
}

}  // namespace perfcore::host
