#include "core/ledger.hpp"

namespace perfcore {

void Ledger::attach(Slot& slot, Duration unread) {
    slot_ = &slot;
    baseline_ = slot.tally();
    baseline_.enabled += unread;
    late_baseline_ = unread > Duration::zero() ? slot.next_tally() : nullptr;
}

void Ledger::detach(Duration unread) {
    banked_ = total_so_far(unread);
    slot_ = nullptr;
}

Tally Ledger::total_so_far(Duration unread) const {
    if (!attached()) return banked_;
    return banked_ + since_attach(unread).value_or(
                         Tally{.enabled = slot_->tally().enabled + unread - baseline_.enabled});
}

void Ledger::reset(Duration unread) {
    Slot* const slot = slot_;
    detach(unread);
    at_reset_ = banked_;
    if (slot != nullptr) attach(*slot, unread);
}

void Ledger::absorb(const Ledger& other) {
    banked_ += other.banked_;
    at_reset_ += other.at_reset_;
}

// Nothing, while there is no slot or the reading that is to be the baseline has yet to be taken.
std::optional<Tally> Ledger::since_attach(Duration unread) const {
    if (!attached() || (late_baseline_ && !*late_baseline_)) return std::nullopt;
    Tally since = slot_->tally() - (late_baseline_ ? **late_baseline_ : baseline_);
    since.enabled = slot_->tally().enabled + unread - baseline_.enabled;
    return since;
}

}  // namespace perfcore
