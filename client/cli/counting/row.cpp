#include "client/cli/counting/row.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "client/cli/counting/flags.hpp"

namespace perfcore::cli {
namespace {

/// A thread that slept throughout has no enabled time, so nothing of it was missed.
bool was_missed(const PartCount& part) {
    const auto& count = part.count;
    return count.state == proto::State::error || (!part.estimate && count.time_enabled > Duration::zero());
}

std::string why_missed(const proto::Count& count) {
    if (!count.reason.empty()) return count.reason;
    if (count.state == proto::State::error) return "It lost its counter, or its PMU.";
    if (is_stale(count)) return "The write limit allowed no reading of it in this time.";
    return "It had no turn on a counter in this time.";
}

std::string why_no_time(const Row& row, std::span<const PartCount> parts) {
    if (row.flags.contains("stale")) return "It could not be read in this time.";
    if (!row.reason.empty()) return "It did not run: the task was on other CPUs, or it had no turn.";
    if (parts.size() == 1 && parts.front().confined) return "The task did not run on this PMU's CPUs.";
    if (std::ranges::any_of(parts, &PartCount::of_cgroup)) return "No task of its cgroup ran in this time.";
    if (std::ranges::any_of(parts, &PartCount::of_thread)) return "The task did not run in this time.";
    return "No time passed while it was enabled.";
}

std::optional<std::uint64_t> scaled_value(std::uint64_t value, Duration enabled, Duration running) {
    if (running <= Duration::zero()) return std::nullopt;
    const Uint128 scaled = Uint128{value} * nanoseconds(enabled) / nanoseconds(running);
    return static_cast<std::uint64_t>(std::min<Uint128>(scaled, std::numeric_limits<std::uint64_t>::max()));
}

// Events are started and read one after another, so their times never quite agree.
bool is_nearly_all(Duration part, Duration whole) { return part >= whole - (whole / 1000); }

}  // namespace

void narrow_to(PartCount& part, std::optional<Duration> covered) {
    proto::Count& count = part.count;
    const bool whole = !covered || is_nearly_all(count.time_running, *covered);
    part.confined = true;
    const bool unscaled = !covered && count.time_running < count.time_enabled;
    if (unscaled) {
        part.caveat =
            "It is not scaled, and is too low if it was multiplexed, since the time on its PMU's CPUs could "
            "not "
            "be measured.";
    }
    count.time_enabled = whole ? count.time_running : *covered;
    count.scaled = scaled_value(count.value, count.time_enabled, count.time_running);
    count.margin = whole && !unscaled && count.flags.empty() ? std::optional(0) : std::nullopt;
    part.estimate = count.scaled;
}

void share_time_between(std::span<PartCount* const> parts) {
    Duration enabled{};
    Duration running{};
    for (const PartCount* part : parts) {
        enabled = std::max(enabled, part->count.time_enabled);
        running += part->count.time_running;
    }
    if (running == Duration::zero()) return;
    for (PartCount* part : parts) {
        const proto::Count& count = part->count;
        const bool kept_waiting = count.time_running == Duration::zero() && !part->takes_turns;
        if (kept_waiting && !is_nearly_all(running, enabled)) {
            part->of_thread = false;  // One kind of CPU cannot stand in for another.
            continue;
        }
        narrow_to(*part, Duration{scaled_value(nanoseconds(count.time_running), enabled, running).value()});
    }
}

std::string MetricInputs::name() const { return definition->name + (user_only ? ":u" : ""); }

metrics::Result MetricInputs::result() const {
    auto result = metrics::evaluate(*definition, samples);
    if (!flags.empty() && result.margin != 0) result.margin.reset();
    if (!result.value || definition->combine != metrics::Combine::sum) return result;
    *result.value /= static_cast<double>(runs);
    if (result.margin) *result.margin /= static_cast<double>(runs);
    return result;
}

proto::Count over_its_interval(proto::Count count) {
    if (const auto interval = count.interval) {
        count.value = interval->value;
        count.time_enabled = interval->time_enabled;
        count.time_running = interval->time_running;
        count.scaled = interval->scaled;
        count.margin = interval->margin;
    }
    return count;
}

Row summed(Row row, std::span<const PartCount> parts) {
    Duration covered{};
    row.from_counters = !parts.empty();
    row.margin = 0;
    for (const auto& [count, scale, of_thread, estimate, confined, caveat, of_cgroup, takes_turns] : parts) {
        if (!caveat.empty()) row.reason = caveat;
        row.enabled += count.time_enabled;
        row.running += count.time_running;
        row.unscaled += static_cast<long double>(count.value) * scale;
        row.scale = scale;
        row.flags.insert(count.flags.begin(), count.flags.end());
        if (!estimate || count.time_enabled == Duration::zero()) row.rate.reset();
        if (!estimate) {
            if (!row.lacking || count.state == proto::State::error) row.lacking = count;
            continue;
        }
        covered += count.time_enabled;
        row.value += *estimate * scale;
        // Each part's rate is taken over its own enabled time, which a stale reading or a late start makes
        // differ from the interval.
        if (row.rate) *row.rate += per_second(static_cast<double>(*estimate * scale), count.time_enabled);
        // Parts rotate in step under one workload, so their errors are not independent and the margins add.
        if (!count.margin) row.margin.reset();
        if (row.margin) *row.margin += static_cast<long double>(*count.margin) * scale;
    }

    const auto missed = static_cast<std::size_t>(std::ranges::count_if(parts, was_missed));
    if (missed == 0) {
        if (row.enabled > Duration::zero()) return row;
        row.outcome = Outcome::not_counted;
        row.reason = why_no_time(row, parts);
        return row;
    }

    // A thread may run too briefly to get a turn, as may a cgroup on one CPU, and the others stand in for it.
    // Nothing stands in for a whole CPU or a socket, and a sum without it would pass for the whole.
    row.margin.reset();
    const auto has_stand_in = [](const PartCount& part) {
        return !was_missed(part) ||
               ((part.of_thread || part.of_cgroup) && part.count.state != proto::State::error);
    };
    if (covered > Duration::zero() && std::ranges::all_of(parts, has_stand_in)) {
        row.value *=
            static_cast<long double>(row.enabled.count()) / static_cast<long double>(covered.count());
        row.reason = fmt::format("{} of its {} {} had no turn on a counter, and are estimated from the rest.",
                                 missed, parts.size(), parts.front().of_cgroup ? "CPUs" : "threads");
        return row;
    }
    row.outcome = Outcome::not_counted;
    row.reason = why_missed(std::ranges::find_if(parts, was_missed)->count);
    if (missed < parts.size()) {
        row.reason = fmt::format("{} of its {} parts did not count. {}", missed, parts.size(), row.reason);
    }
    return row;
}

void add_term(metrics::Sample& sample, const metrics::Definition& definition, const Row& sum,
              std::size_t pmus) {
    // perf's formulas are written for plain counts.
    const bool is_plain =
        definition.combine == metrics::Combine::total && !definition.terms.at(sample.terms.size()).unit;
    const long double scale = is_plain ? sum.scale : 1;
    sample.terms.push_back(static_cast<double>(sum.value / scale));
    sample.margins.push_back(sum.margin ? std::optional(static_cast<double>(*sum.margin / scale))
                                        : std::nullopt);
    sample.pmus.push_back(static_cast<double>(pmus));
}

void set_time(Row& row, Duration time) {
    row.value = row.unscaled = static_cast<long double>(time.count());
    row.enabled = row.running = time;
    const bool is_counted = time > Duration::zero() || row.tool == ToolEvent::duration_time;
    row.outcome = is_counted ? Outcome::counted : Outcome::not_counted;
    row.reason =
        is_counted ? "" : "It is known only for a whole command that has ended, and was zero or unknown.";
}

proto::IntervalCount difference(const proto::Count& before, const proto::Count& now) {
    proto::IntervalCount added{.value = now.value - before.value,
                               .time_enabled = now.time_enabled - before.time_enabled,
                               .time_running = now.time_running - before.time_running};
    added.time_enabled = std::max(added.time_enabled, added.time_running);  // it makes up for a stale one
    added.scaled = scaled_value(added.value, added.time_enabled, added.time_running);
    if (added.scaled && added.time_running == added.time_enabled) added.margin = 0;
    return added;
}

}  // namespace perfcore::cli
