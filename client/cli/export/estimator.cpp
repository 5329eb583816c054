#include "client/cli/export/estimator.hpp"

#include "client/cli/counting/flags.hpp"

namespace perfcore::cli::exporter {

std::optional<double> Estimator::next(const proto::Count& count, Duration longest_wait) {
    const proto::IntervalCount& interval = *count.interval;
    const bool live = count.state == proto::State::active || count.state == proto::State::inactive;
    if (live && interval.scaled && interval.time_running > Duration::zero()) {
        recent_value_ = (recent_value_ / 2) + static_cast<double>(interval.value);
        recent_running_ns_ = (recent_running_ns_ / 2) + static_cast<double>(interval.time_running.count());
        waited_ = {};
        return static_cast<double>(*interval.scaled);
    }

    // A stale reading covers no time, and the next fresh one makes up for it.
    const bool stale = is_stale(count);
    waited_ += interval.time_enabled;
    if (!live || waited_ > longest_wait || (interval.time_enabled == Duration::zero() && !stale)) *this = {};
    if (recent_running_ns_ == 0) return std::nullopt;
    return recent_value_ / recent_running_ns_ * static_cast<double>(interval.time_enabled.count());
}

std::optional<double> Estimator::next_of_cgroup(proto::Count count, Duration longest_wait) {
    if (count.state == proto::State::off) count.state = proto::State::inactive;
    const bool was_away =
        count.state != proto::State::error && count.interval->time_enabled == Duration::zero();
    return was_away ? 0 : next(count, longest_wait);
}

}  // namespace perfcore::cli::exporter
