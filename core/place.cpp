#include "core/place.hpp"

#include <algorithm>

#include "core/context.hpp"
#include "core/stage.hpp"

namespace perfcore {

Place::Place(Agenda& agenda, Context& context, const EventAttr& leader, FailureHandler on_failure)
    : agenda_(agenda),
      context_(context),
      bound_to_(leader.target.cpu),
      pinned_(leader.pinned),
      exclusive_(leader.exclusive),
      report_failure_(agenda, [this, handler = std::move(on_failure)] {
          handler(*this, *std::exchange(failure_, std::nullopt));
      }) {}

void Place::set_lineup(Lineup lineup) {
    const auto is_new = [&](const auto& slot) { return std::ranges::find(lineup_, slot) == lineup_.end(); };
    if (std::ranges::any_of(lineup, is_new)) edition_ = agenda_.next_serial();
    lineup_ = std::move(lineup);
    timeline_ = lineup_.empty() ? nullptr : lineup_.front()->event().timeline();

    const Duration now = time();
    for (const auto& slot : lineup_) {
        if (std::exchange(slot->accounted_in, agenda_.sweep()) != agenda_.sweep())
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

Duration Place::update() {
    if (!running()) {
        account_wait();
    } else if (!stage->read(*this)) {
        return time() - lineup_.front()->accounted_until;
    }
    return Duration::zero();
}

void Place::account_wait() {
    std::optional<Duration> now;
    for (const auto& slot : lineup_) {
        if (std::exchange(slot->accounted_in, agenda_.sweep()) == agenda_.sweep()) continue;
        if (!now) now = time();
        slot->add_wait(*now - std::exchange(slot->accounted_until, *now));
    }
}

void Place::withdraw() {
    if (stage != nullptr) stage->withdraw(*this);
    account_wait();
}

void Place::fail(std::string reason) {
    if (!failure_) failure_ = std::move(reason);
    report_failure_.request();
}

}  // namespace perfcore
