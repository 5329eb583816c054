#include "core/write_budget.hpp"

#include <algorithm>
#include <limits>

#include "core/base/error.hpp"

namespace perfcore {

Writes capacity_of(const std::vector<WriteLimit>& limits) {
    Writes capacity{std::numeric_limits<std::uint32_t>::max()};
    for (const WriteLimit& limit : limits) capacity = std::min(capacity, limit.writes);
    return capacity;
}

Duration WriteBudget::refill_time() const { return pace_of(limits_, capacity()); }

Duration longest_window(const std::vector<WriteLimit>& limits) {
    return limits.empty() ? Duration::zero() : std::ranges::max(limits, {}, &WriteLimit::per).per;
}

Duration pace_of(const std::vector<WriteLimit>& limits, Writes cost) {
    Duration pace{};
    if (cost.count == 0) return pace;
    for (const WriteLimit& limit : limits) {
        const auto changes_per_window = std::max<std::uint64_t>(1, limit.writes.count / cost.count);
        pace = std::max(pace, limit.per / static_cast<Duration::rep>(changes_per_window) + Duration{1});
    }
    return pace;
}

void WriteBudget::set_limits(std::vector<WriteLimit> limits) {
    if (limits == limits_) return;
    limits_ = std::move(limits);
    if (last_write_) fill_at(*last_write_);
}

void WriteBudget::start_spent() {
    last_write_ = clock_.now();
    fill_at(*last_write_);
}

Writes WriteBudget::capacity() const { return capacity_of(limits_); }

Time WriteBudget::available_at(Writes cost) const {
    ensure(cost <= capacity(), "a change fits in one window");
    Time available = Time::min();
    for (const WriteLimit& limit : limits_) {
        const std::size_t may_remain = limit.writes.count - cost.count;
        if (log_.size() <= may_remain) continue;
        available = std::max(available, log_[log_.size() - may_remain - 1] + limit.per + Duration{1});
    }
    return available;
}

Writes WriteBudget::used(const WriteLimit& limit) const {
    const auto inside = log_.end() - std::ranges::lower_bound(log_, clock_.now() - limit.per);
    return std::min(Writes{static_cast<std::uint64_t>(inside)}, limit.writes);
}

void WriteBudget::ensure_room() const { ensure(affords(Writes{1}), "no write exceeds the write limit"); }

void WriteBudget::record() {
    total_ += Writes{1};
    last_write_ = clock_.now();
    log_.push_back(*last_write_);
    if (log_.size() > log_length()) log_.pop_front();
}

void WriteBudget::fill_at(Time time) { log_.assign(log_length(), time); }

std::size_t WriteBudget::log_length() const {
    std::size_t length = 0;
    for (const WriteLimit& limit : limits_) length = std::max<std::size_t>(length, limit.writes.count);
    return length;
}

}  // namespace perfcore
