#include "core/driver/write_budget.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"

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

bool WriteBudget::lock_shared_log() {
    const auto news = shared_->lock();
    if (!news) return false;
    if (news->has_earlier) log(news->writes.front(), log_length());
    for (const Time time : news->writes) log(time, 1);
    shared_->keep_locked(in_use_ && in_use_());
    return true;
}

Time WriteBudget::available_at(Writes cost) {
    constexpr Duration until_next_try = std::chrono::milliseconds{5};
    ensure(cost <= capacity(), "a change fits in one window");
    if (is_shared() && !lock_shared_log()) return clock_.now() + until_next_try;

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

void WriteBudget::ensure_room(Writes writes) { ensure(affords(writes), "no write exceeds the write limit"); }

void WriteBudget::record(Writes writes) {
    if (writes == Writes{}) return;
    const Time now = clock_.now();
    total_ += writes;
    log(now, writes.count);
    if (!is_shared()) return;
    for (std::uint64_t i = 0; i < writes.count; ++i) shared_->append(now);
    shared_->keep_locked(in_use_ && in_use_());
}

// Another daemon's writes can be older than the ones that a spent start stands for.
void WriteBudget::log(Time time, std::size_t writes) {
    const bool is_latest = last_write_ <= time;
    if (is_latest) last_write_ = time;
    log_.insert(is_latest ? log_.end() : std::ranges::upper_bound(log_, time), writes, time);
    while (log_.size() > log_length()) log_.pop_front();
}

void WriteBudget::fill_at(Time time) { log_.assign(log_length(), time); }

std::size_t WriteBudget::log_length() const {
    std::size_t length = 0;
    for (const WriteLimit& limit : limits_) length = std::max<std::size_t>(length, limit.writes.count);
    return length;
}

}  // namespace perfcore
