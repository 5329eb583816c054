#include "core/accounting/sched_group.hpp"

#include <algorithm>

namespace perfcore {

struct SchedGroup::Failure {
    Failure(SchedGroup& group, std::string why)
        : reason(std::move(why)), report(group.operations(), [&group] {
              const std::unique_ptr<Failure> failure = std::move(group.failure_);
              group.on_failure_(group, failure->reason);
          }) {}

    std::string reason;
    DeferredWork report;
};

SchedGroup::SchedGroup(ContextTime& context, const EventAttr& leader, const FailureHandler& on_failure)
    : pinned_(leader.pinned),
      exclusive_(leader.exclusive),
      bound_to_(leader.target.cpu),
      context_(context),
      on_failure_(on_failure) {}

SchedGroup::~SchedGroup() = default;

void SchedGroup::set_members(Members members, std::shared_ptr<TaskTimeline> timeline) {
    const auto is_new = [&](const auto& shared) {
        return std::ranges::find(members_, shared) == members_.end();
    };
    if (std::ranges::any_of(members, is_new)) generation_ = operations().next_serial();
    members_ = std::move(members);
    known_to_fit = false;
    if (!timeline && !members_.empty()) timeline = members_.front()->event().timeline();
    timeline_ = std::move(timeline);

    const Duration now = time();
    for (const auto& shared : members_) {
        if (std::exchange(shared->accounted_in, operations().current()) != operations().current())
            shared->accounted_until = now;
    }
}

bool SchedGroup::has(const SharedEvent& shared) const {
    return std::ranges::find(members_, &shared, [](const auto& member) { return member.get(); }) !=
           members_.end();
}

bool SchedGroup::has_registers() const {
    return std::ranges::any_of(members_,
                               [](const auto& shared) { return shared->pmu().info().has_registers; });
}

bool SchedGroup::is_all_the_kernels() const {
    return std::ranges::all_of(members_, [](const auto& shared) { return shared->pmu().is_the_kernels(); });
}

void SchedGroup::add_gap() const {
    for (const auto& shared : members_) shared->add_gap();
}

Duration SchedGroup::time() const {
    return timeline_ ? timeline_->elapsed_in(operations().current()) : context_.time();
}

void SchedGroup::account_wait() {
    const auto is_behind = [&](const auto& shared) { return shared->accounted_in != operations().current(); };
    if (std::ranges::any_of(members_, is_behind)) account_wait_until(time());
}

void SchedGroup::account_wait_until(Duration until) {
    for (const auto& shared : members_) {
        if (std::exchange(shared->accounted_in, operations().current()) == operations().current()) continue;
        const Duration wait = std::max(until - shared->accounted_until, Duration::zero());
        shared->accounted_until += wait;
        shared->add_wait(wait);
    }
}

void SchedGroup::fail(std::string reason) {
    if (!failure_) failure_ = std::make_unique<Failure>(*this, std::move(reason));
    failure_->report.request();
}

}  // namespace perfcore
