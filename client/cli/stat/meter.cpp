#include "client/cli/stat/meter.hpp"

#include <algorithm>
#include <thread>

#include "client/cli/counting/flags.hpp"
#include "client/cli/counting/start.hpp"

namespace perfcore::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_wait_for_fresh = 1s;
constexpr Duration moment = 10ms;

Duration local_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace

Meter::Meter(Counters& counters, std::optional<Duration> interval, bool enable)
    : counters_(counters), leaders_(counters.leaders()), interval_(interval) {
    auto& client = counters_.client();
    covered_until_ = start_ = leaders_.empty() ? local_time() : client.read({leaders_.front()}).timestamp;
    if (leaders_.empty()) return;
    if (interval_) subscription_ = client.subscribe(leaders_, *interval_, client::Scope::group);
    if (enable) client.enable(leaders_);
}

client::Events Meter::await_counters(StopCondition& stop_condition) {
    if (leaders_.empty()) return {};
    auto& client = counters_.client();
    Duration waited{};
    auto late = await_start(client, leaders_, counters_.pmus(), [&](std::chrono::milliseconds time) {
        stop_condition.wait_for(time);
        waited += time;
        return !stop_condition.over();
    });
    // To begin again can cost writes too, which a moment is not worth.
    if (waited < moment || stop_condition.over()) return late;

    subscription_ = {};
    client.reset(leaders_, client::Scope::group);
    while (client.next_notification(0ms)) continue;
    const proto::Counts first = read();
    covered_until_ = start_ = first.timestamp;
    for (const auto& count : first.counts) at_start_[count.handle] = count;
    previous_ = at_start_;
    if (interval_) subscription_ = client.subscribe(leaders_, *interval_, client::Scope::group);
    return late;
}

client::Events Meter::still_waiting() {
    Duration waited{};
    return await_start(counters_.client(), leaders_, counters_.pmus(), [&](std::chrono::milliseconds time) {
        std::this_thread::sleep_for(time);
        return (waited += time) <= moment;
    });
}

std::optional<Table> Meter::next_interval() {
    if (timeout_ms() == 0) return table_until(local_time(), {});
    while (const auto notification = counters_.client().next_notification(0ms)) {
        if (const auto* reading = std::get_if<proto::Reading>(&*notification)) {
            return table_until(reading->timestamp, reading->counts);
        }
    }
    return std::nullopt;
}

// With no event open, as for `duration_time` alone, there is nothing to subscribe to.
int Meter::timeout_ms() const {
    if (!interval_ || !leaders_.empty()) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(next_tick() - local_time());
    return static_cast<int>(std::max(left, 0ms).count());
}

std::vector<Table> Meter::finish() {
    proto::Counts last = read();
    const Duration end = last.timestamp;
    retry_while_stale(last);
    for (const auto& count : last.counts) longest_enabled_ = std::max(longest_enabled_, count.time_enabled);
    // The reset has started the rest again.
    std::vector<proto::Count> totals = last.counts;
    for (auto& count : totals) {
        const auto first = at_start_.find(count.handle);
        const proto::IntervalCount since =
            difference(first != at_start_.end() ? first->second : proto::Count{}, count);
        count.time_enabled = since.time_enabled;
        count.time_running = since.time_running;
    }
    total_ = {.rows = counters_.rows(totals, last.timestamp - start_), .elapsed = last.timestamp - start_};
    if (!interval_) return {total_};

    // Readings from before the final one were sent before its answer, so they are all here. Those from
    // the wait for a fresh one are left to the partial interval.
    std::vector<Table> tables;
    while (const auto notification = counters_.client().next_notification(0ms)) {
        const auto* reading = std::get_if<proto::Reading>(&*notification);
        if (reading == nullptr) continue;
        if (reading->timestamp > end) break;
        tables.push_back(table_until(reading->timestamp, reading->counts));
    }
    for (auto& count : last.counts) {
        if (const auto before = previous_.find(count.handle); before != previous_.end()) {
            count.interval = difference(before->second, count);
        }
    }
    if (last.timestamp > covered_until_) tables.push_back(table_until(last.timestamp, last.counts));
    return tables;
}

proto::Counts Meter::read() {
    if (leaders_.empty()) return {.timestamp = local_time()};
    return counters_.client().read(leaders_, client::Scope::group);
}

// All counts are read again, and not just the stale ones, so that they all cover the elapsed time.
void Meter::retry_while_stale(proto::Counts& reading) {
    if (std::ranges::none_of(reading.counts, is_stale)) return;

    // Every attempt spends the budget that the next one needs, so they are a whole window apart.
    subscription_ = {};
    const Duration window = longest_window(counters_.client(), counters_.pmus(), longest_wait_for_fresh);
    if (window == Duration::zero()) return;
    const Duration pause = window + 1ms;
    for (auto tries = std::max<Duration::rep>(1, longest_wait_for_fresh / pause);
         tries > 0 && std::ranges::any_of(reading.counts, is_stale); --tries) {
        std::this_thread::sleep_for(pause);
        reading = read();
    }
}

Table Meter::table_until(Duration timestamp, const std::vector<proto::Count>& counts) {
    const Duration elapsed = timestamp - std::exchange(covered_until_, timestamp);
    for (const auto& count : counts) {
        // A stale count's enabled time runs ahead of what its intervals have covered.
        proto::Count& previous = previous_[count.handle];
        const Duration covered = previous.time_enabled;
        previous = count;
        if (count.interval) previous.time_enabled = covered + count.interval->time_enabled;
    }
    return {.rows = counters_.rows(counts, elapsed),
            .elapsed = elapsed,
            .timestamp = interval_ ? std::optional(timestamp - start_) : std::nullopt};
}

Duration Meter::next_tick() const {
    return start_ + ((covered_until_ - start_) / *interval_ + 1) * *interval_;
}

}  // namespace perfcore::cli
