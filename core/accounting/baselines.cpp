#include "core/accounting/baselines.hpp"

namespace perfcore {

const Baselines::History Baselines::no_history;

void Baselines::attach(SharedEvent& shared, Duration unread) {
    shared_ = &shared;
    History next = history();
    next.baseline = shared.totals();
    next.baseline.enabled += unread;
    next.late_baseline = unread > Duration::zero() ? shared.next_totals() : nullptr;
    if (next.banked == next.baseline && !next.late_baseline) next.banked = next.baseline = {};
    record(std::move(next));
}

void Baselines::detach(Duration unread) {
    if (!attached()) return;
    Totals banked = total();
    banked.enabled = enabled_so_far(unread);
    record({.banked = banked, .at_reset = total_at_reset()});
    shared_ = nullptr;
}

void Baselines::reset(Duration unread) {
    SharedEvent* const shared = shared_;
    detach(unread);
    record({.banked = history().banked, .at_reset = history().banked});
    if (shared != nullptr) attach(*shared, unread);
}

void Baselines::absorb(const Baselines& other) {
    History next = history();
    next.banked += other.history().banked;
    next.at_reset += other.history().at_reset;
    record(std::move(next));
}

Duration Baselines::attached_after() const {
    const bool awaits_reading = history().late_baseline && !history().late_baseline->totals;
    return awaits_reading ? history().baseline.enabled - shared_->totals().enabled : Duration::zero();
}

Totals Baselines::total() const {
    if (!attached()) return history().banked;
    if (!history_) return shared_->totals();

    const auto& [banked, at_reset, baseline, late_baseline] = *history_;
    // Nothing is attributed while the reading that is to be the baseline has yet to be taken.
    if (late_baseline && !late_baseline->totals) return banked;
    Totals since = shared_->totals() - (late_baseline ? *late_baseline->totals : baseline);
    since.enabled = shared_->totals().enabled - baseline.enabled;
    return banked + since;
}

Duration Baselines::enabled_so_far(Duration unread) const {
    const Duration banked = history().banked.enabled;
    return attached() ? banked + shared_->totals().enabled + unread - history().baseline.enabled : banked;
}

void Baselines::record(History history) {
    history_ = history == no_history ? nullptr : std::make_unique<History>(std::move(history));
}

}  // namespace perfcore
