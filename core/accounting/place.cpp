#include "core/accounting/place.hpp"

#include <algorithm>

namespace perfcore {

struct Place::Failure {
    Failure(Place& place, std::string why)
        : reason(std::move(why)), report(place.agenda(), [&place] {
              const std::unique_ptr<Failure> failure = std::move(place.failure_);
              place.on_failure_(place, failure->reason);
          }) {}

    std::string reason;
    Chore report;
};

Place::Place(ContextTime& context, const EventAttr& leader, const FailureHandler& on_failure)
    : pinned_(leader.pinned),
      exclusive_(leader.exclusive),
      bound_to_(leader.target.cpu),
      context_(context),
      on_failure_(on_failure) {}

Place::~Place() = default;

void Place::set_lineup(Lineup lineup) {
    const auto is_new = [&](const auto& slot) { return std::ranges::find(lineup_, slot) == lineup_.end(); };
    if (std::ranges::any_of(lineup, is_new)) edition_ = agenda().next_serial();
    lineup_ = std::move(lineup);
    known_to_fit = false;
    timeline_ = lineup_.empty() ? nullptr : lineup_.front()->event().timeline();

    const Duration now = time();
    for (const auto& slot : lineup_) {
        if (std::exchange(slot->accounted_in, agenda().sweep()) != agenda().sweep())
            slot->accounted_until = now;
    }
}

bool Place::has(const Slot& slot) const {
    return std::ranges::find(lineup_, &slot, [](const auto& member) { return member.get(); }) !=
           lineup_.end();
}

bool Place::has_registers() const {
    return std::ranges::any_of(lineup_, [](const auto& slot) { return slot->pmu().info().has_registers; });
}

void Place::add_gap() const {
    for (const auto& slot : lineup_) slot->add_gap();
}

Duration Place::time() const { return timeline_ ? timeline_->elapsed() : context_.time(); }

void Place::account_wait() {
    const auto is_behind = [&](const auto& slot) { return slot->accounted_in != agenda().sweep(); };
    if (std::ranges::any_of(lineup_, is_behind)) account_wait_until(time());
}

void Place::account_wait_until(Duration until) {
    for (const auto& slot : lineup_) {
        if (std::exchange(slot->accounted_in, agenda().sweep()) == agenda().sweep()) continue;
        const Duration wait = std::max(until - slot->accounted_until, Duration::zero());
        slot->accounted_until += wait;
        slot->add_wait(wait);
    }
}

void Place::fail(std::string reason) {
    if (!failure_) failure_ = std::make_unique<Failure>(*this, std::move(reason));
    failure_->report.request();
}

}  // namespace perfcore
