#include "core/driver/write_budget.hpp"

#include <algorithm>

namespace perfcore {

void Reservation::cancel() {
    if (!budget_) return;
    budget_->dequeue(*this);
    budget_->arm();
}

WriteBudget::WriteBudget(Clock& clock, std::unique_ptr<SharedWriteLog> log)
    : clock_(clock), log_(std::move(log)), timer_(clock, [this] { wake_head(); }) {}

bool WriteBudget::grant(Reservation& reservation, Writes writes, SharedWriteLog* device_log) {
    take_over(reservation);
    if (woken_ == &reservation) woken_ = nullptr;
    reservation.wanted_ = writes;
    queue_.emplace(reservation.order_, &reservation);

    if (queue_.begin()->second != &reservation) return false;
    if (!lock()) {
        next_try_ = clock_.now() + SharedWriteLog::until_next_try;
        arm();
        return false;
    }
    const Time has_room_at = history_.available_at(with_holds_of_others(reservation));
    const bool granted = has_room_at <= clock_.now();
    if (granted) {
        dequeue(reservation);
        reservation.order_ = {.served_at = clock_.now(), .serial = ++serials_};
    } else {
        for (SharedWriteLog* log : {log_.get(), device_log}) {
            if (log != nullptr) log->wait_for_room(has_room_at);
        }
    }
    arm();
    return granted;
}

void WriteBudget::hold(Reservation& reservation, Writes writes) {
    take_over(reservation);
    dequeue(reservation);
    reservation.order_.is_ordinary = false;
    held_ += reservation.held_ = writes;
    arm();
}

// A reload can give a reservation's PMU another budget.
void WriteBudget::take_over(Reservation& reservation) {
    if (reservation.budget_.get() == this) return;
    reservation.cancel();
    reservation.budget_ = shared_from_this();
    reservation.order_.serial = ++serials_;
}

void WriteBudget::dequeue(Reservation& reservation) {
    if (woken_ == &reservation) woken_ = nullptr;
    if (std::exchange(reservation.wanted_, std::nullopt)) queue_.erase(reservation.order_);
    held_.count -= std::exchange(reservation.held_, {}).count;
    reservation.order_.is_ordinary = true;
}

// Held writes are given up rather than keep a request waiting that a whole window could not hold beside them.
Writes WriteBudget::with_holds_of_others(const Reservation& reservation) const {
    const Writes wanted = *reservation.wanted_ + (reservation.order_.is_ordinary ? held_ : Writes{});
    return std::min(wanted, capacity_of(limits()));
}

void WriteBudget::arm() {
    if (queue_.empty()) return timer_.cancel();
    const Time has_room_at = history_.available_at(with_holds_of_others(*queue_.begin()->second));
    timer_.arm(std::max({has_room_at, next_try_, clock_.now()}));
}

// The head stays in the queue while its holder looks at its needs, or another of them could overtake it.
void WriteBudget::wake_head() {
    const auto alive = shared_from_this();
    Reservation& head = *queue_.begin()->second;
    // The last holder to be granted writes had not yet made them when the timer was set.
    if (history_.available_at(with_holds_of_others(head)) > clock_.now()) return arm();
    woken_ = &head;
    const auto wake = head.wake_;  // a copy, since the holder may end meanwhile
    wake();
    if (woken_ != nullptr) woken_->cancel();
}

void WriteBudget::record(Time time, Writes writes) {
    history_.add(time, writes);
    if (log_) log_->append(time, writes);
}

WriteBudget::Saved WriteBudget::save() const {
    return {limits(), history_.bursts(), log_ ? log_->seen() : Writes{}};
}

void WriteBudget::restore(const Saved& saved) {
    history_ = WriteHistory(saved.limits);
    for (const auto& [time, writes] : saved.recent) history_.add(time, writes);
    if (log_) log_->skip(saved.seen_in_log);
}

void WriteBudget::set_limits(WriteLimits limits) {
    if (limits == history_.limits()) return;
    const auto last_write = std::exchange(history_, WriteHistory(std::move(limits))).last_write();
    if (last_write) history_.fill(*last_write);
    arm();
}

}  // namespace perfcore
