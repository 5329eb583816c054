#include "core/driver/write_meter.hpp"

#include <utility>

#include "base/error.hpp"

namespace perfcore {

const WriteLimits& WriteMeter::limits() const {
    static const WriteLimits none;
    return budget_ ? budget_->limits() : none;
}

void WriteMeter::charge_to(std::shared_ptr<WriteBudget> budget) {
    const auto old = std::exchange(budget_, std::move(budget));
    if (old == budget_) return;
    if (old) last_write_ = std::max(last_write_, old->history_.last_write());  // It knows other daemons' too.
    if (budget_ && last_write_) budget_->history_.fill(*last_write_);
}

void WriteMeter::restore(const Saved& saved, std::shared_ptr<WriteBudget> budget) {
    budget_ = std::move(budget);
    total_ = saved.total;
    last_write_ = saved.last_write;
    if (shared_log) shared_log->skip(saved.seen_in_log);
}

bool WriteMeter::lock() {
    return !budget_ || !shared_log || shared_log->lock(budget_->history_, in_use_ && in_use_());
}

void WriteMeter::ensure_room(Writes writes) { ensure(has_room(writes), "no write exceeds the write limit"); }

void WriteMeter::record_spending() {
    const Writes writes = std::exchange(spending_, {});
    if (writes == Writes{}) return;
    total_ += writes;
    last_write_ = clock_.now();
    if (!budget_) return;
    budget_->record(*last_write_, writes);
    if (!shared_log) return;
    shared_log->append(*last_write_, writes);
    lock();  // This keeps the lock or lets it go, since the writes may have changed `in_use`.
}

}  // namespace perfcore
