#include "core/hardware/budget_client.hpp"

namespace perfcore {

BudgetClient::BudgetClient(Clock& clock, PmuInstance* instance, std::function<void()> wake)
    : clock_(clock),
      instance_(instance),
      wake_(std::move(wake)),
      steps_(clock.now(), wake_),
      overflows_(clock.now(), wake_),
      retry_(clock, [this] { wake_(); }) {}

bool BudgetClient::grant(const Price& price, Reservation& reservation) {
    const Price::Item* own = nullptr;
    for (const Price::Item& item : price.items()) {
        if (item.needed == Writes{}) continue;
        if (instance_ != nullptr && item.budget == instance_->meter().budget()) own = &item;
        // Another daemon can keep a device for hours, so to wait for it in the queue would hold up other
        // PMUs.
        if (!(own == &item ? std::ranges::all_of(item.meters, &WriteMeter::lock) : item.has_room()))
            return retry_at(clock_.now() + SharedWriteLog::until_next_try, reservation);
    }
    if (own != nullptr)
        return own->budget->grant(reservation, own->to_wait_for(), (*own->meters.begin())->shared_log.get());
    reservation.cancel();
    return true;
}

bool BudgetClient::retry_at(Time time, Reservation& reservation) {
    reservation.cancel();
    if (!retry_.armed() || time < retry_due_) retry_.arm(retry_due_ = time);
    return false;
}

bool BudgetClient::may_step(const Price& price, Time not_before) {
    return not_before > clock_.now() ? retry_at(not_before, steps_) : grant(price, steps_);
}

// A burst of opens and closes is not paced itself, but holds up the next rotation, by at most one window.
void BudgetClient::note_step(Writes spent) {
    const WriteLimits& limits = instance_->meter().limits();
    const Time now = clock_.now();
    pace_ = pace_of(limits, spent);
    paced_until_ = std::min(std::max(paced_until_, now) + pace_, now + pace_of(limits, capacity_of(limits)));
}

bool BudgetClient::may_read(const SchedGroup& group, const Price& price) {
    if (price.free() && !readers_.contains(&group)) return true;
    add_reader(group);
    return grant(price, readers_.at(&group));
}

bool BudgetClient::may_clear_overflow() {
    Price price;
    price.add(*instance_, instance_->overflow_cost());
    return grant(price, overflows_);
}

void BudgetClient::expect_overflow(bool expected) {
    WriteBudget* const budget = instance_ != nullptr ? instance_->meter().budget() : nullptr;
    if (expected && budget != nullptr) {
        budget->hold(overflows_, instance_->overflow_cost());
    } else {
        overflows_.cancel();
    }
}

}  // namespace perfcore
