#include "core/driver/write_limit.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"

namespace perfcore {

Writes capacity_of(const WriteLimits& limits) {
    Writes capacity{std::numeric_limits<std::uint32_t>::max()};
    for (const WriteLimit& limit : limits) capacity = std::min(capacity, limit.writes);
    return capacity;
}

Duration longest_window(const WriteLimits& limits) {
    return limits.empty() ? Duration::zero() : std::ranges::max(limits, {}, &WriteLimit::per).per;
}

Duration pace_of(const WriteLimits& limits, Writes cost) {
    Duration pace{};
    if (cost.count == 0) return pace;
    for (const WriteLimit& limit : limits) {
        const auto changes_per_window = std::max<std::uint64_t>(1, limit.writes.count / cost.count);
        pace = std::max(pace, limit.per / static_cast<Duration::rep>(changes_per_window) + Duration{1});
    }
    return pace;
}

void WriteHistory::add(Time time, Writes writes) {
    const Duration window = longest_window(limits_);
    if (!entries_.empty() && time + window < entries_.back().time) return;
    if (entries_.empty() || entries_.back().time < time) entries_.push_back({time, total_});
    total_ += writes.count;
    while (entries_.front().time + window < time) entries_.pop_front();
}

void WriteHistory::fill(Time time) {
    add(time, limits_.empty() ? Writes{} : std::ranges::max(limits_, {}, &WriteLimit::writes).writes);
}

Time WriteHistory::available_at(Writes cost) const {
    ensure(cost <= capacity_of(limits_), "a change fits in one window");
    Time available = Time::min();
    for (const WriteLimit& limit : limits_) {
        // All writes but the last few must have left the window, and this finds the entry of the newest of
        // them.
        const std::uint64_t must_leave = total_ - std::min(total_, limit.writes.count - cost.count);
        const auto may_stay = std::ranges::lower_bound(entries_, must_leave, {}, &Entry::writes_before);
        if (may_stay != entries_.begin())
            available = std::max(available, std::prev(may_stay)->time + limit.per + Duration{1});
    }
    return available;
}

std::vector<WriteHistory::Burst> WriteHistory::bursts() const {
    std::vector<Burst> all;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const std::uint64_t after = i + 1 < entries_.size() ? entries_[i + 1].writes_before : total_;
        all.push_back({entries_[i].time, Writes{after - entries_[i].writes_before}});
    }
    return all;
}

Writes WriteHistory::used(const WriteLimit& limit, Time now) const {
    const auto inside = std::ranges::lower_bound(entries_, now - limit.per, {}, &Entry::time);
    return inside != entries_.end() ? std::min(Writes{total_ - inside->writes_before}, limit.writes)
                                    : Writes{};
}

}  // namespace perfcore
