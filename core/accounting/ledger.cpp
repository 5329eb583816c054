#include "core/accounting/ledger.hpp"

namespace perfcore {

const Ledger::History Ledger::no_history;

void Ledger::attach(Slot& slot, Duration unread) {
    slot_ = &slot;
    History next = history();
    next.baseline = slot.tally();
    next.baseline.enabled += unread;
    next.late_baseline = unread > Duration::zero() ? slot.next_tally() : nullptr;
    if (next.banked == next.baseline && !next.late_baseline) next.banked = next.baseline = {};
    record(std::move(next));
}

void Ledger::detach(Duration unread) {
    if (!attached()) return;
    Tally banked = total();
    banked.enabled = enabled_so_far(unread);
    record({.banked = banked, .at_reset = total_at_reset()});
    slot_ = nullptr;
}

void Ledger::reset(Duration unread) {
    Slot* const slot = slot_;
    detach(unread);
    record({.banked = history().banked, .at_reset = history().banked});
    if (slot != nullptr) attach(*slot, unread);
}

void Ledger::absorb(const Ledger& other) {
    History next = history();
    next.banked += other.history().banked;
    next.at_reset += other.history().at_reset;
    record(std::move(next));
}

Tally Ledger::total() const {
    if (!attached()) return history().banked;
    if (!history_) return slot_->tally();

    const auto& [banked, at_reset, baseline, late_baseline] = *history_;
    // Nothing is attributed while the reading that is to be the baseline has yet to be taken.
    if (late_baseline && !late_baseline->tally) return banked;
    Tally since = slot_->tally() - (late_baseline ? *late_baseline->tally : baseline);
    since.enabled = slot_->tally().enabled - baseline.enabled;
    return banked + since;
}

Duration Ledger::enabled_so_far(Duration unread) const {
    const Duration banked = history().banked.enabled;
    return attached() ? banked + slot_->tally().enabled + unread - history().baseline.enabled : banked;
}

void Ledger::record(History history) {
    history_ = history == no_history ? nullptr : std::make_unique<History>(std::move(history));
}

}  // namespace perfcore
