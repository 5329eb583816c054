#include "client/metrics/evaluation.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "client/metrics/formula.hpp"
#include "core/base/error.hpp"

namespace perfcore::metrics {
namespace {

std::string why_uncounted(const proto::Count& count) {
    if (!count.reason.empty()) return count.reason;
    if (count.state == proto::State::error) return "It lost its counter, or its PMU.";
    if (std::ranges::count(count.flags, "stale") != 0) return "It could not be read in this time.";
    return "It had no turn on a counter in this time.";
}

Variables averages(const Definition& definition, std::span<const Sample> samples) {
    Variables variables;
    for (const Sample& sample : samples) {
        ensure(sample.terms.size() == definition.terms.size(), "a sample has each term of its metric");
        for (std::size_t i = 0; i < sample.terms.size(); ++i)
            variables[definition.terms[i].variable] += sample.terms[i];
        variables[std::string(seconds_variable)] += std::chrono::duration<double>(sample.duration).count();
    }
    for (auto& [name, value] : variables) value /= static_cast<double>(samples.size());
    return variables;
}

Result value_on_average(const Definition& definition, std::span<const Sample> samples) {
    const Variables variables = averages(definition, samples);
    try {
        return {.value = calculate(definition.formula, variables)};
    } catch (const Refusal& refusal) {
        std::vector<std::string> zeros;
        for (const Term& term : definition.terms) {
            if (variables.at(term.variable) == 0) zeros.push_back(term.event);
        }
        if (zeros.empty()) return {.reason = refusal.what()};
        return {.reason = fmt::format("Its formula divides by zero or has no finite result, as {} counted 0.",
                                      fmt::join(zeros, " and "))};
    }
}

}  // namespace

Sample sample_of(const Instance& instance, std::span<const proto::Count> counts) {
    if (!instance.unavailable.empty()) return {.missing = instance.unavailable};
    ensure(counts.size() == instance.events.size(), "a metric's group is read whole");

    Sample sample;
    for (std::size_t i = 0; i < counts.size(); ++i) {
        const proto::Count& count = counts[i];
        const auto scaled = count.interval ? count.interval->scaled : count.scaled;
        if (!scaled || count.state == proto::State::error) {
            return {.missing = fmt::format("{} was not counted. {}", instance.events[i].event,
                                           why_uncounted(count))};
        }
        sample.terms.push_back(static_cast<double>(*scaled) * instance.events[i].scale);
    }
    // An estimate stands for the enabled time, which need not be the time between two readings.
    const proto::Count& leader = counts.front();
    sample.duration = leader.interval ? leader.interval->time_enabled : leader.time_enabled;
    return sample;
}

Result evaluate(const Definition& definition, std::span<const Sample> samples) {
    if (samples.empty()) return {.reason = "Nothing was counted."};
    for (const Sample& sample : samples) {
        if (!sample.missing.empty()) return {.reason = sample.missing};
    }
    if (definition.combine == Combine::average) return value_on_average(definition, samples);

    double sum = 0;
    for (const Sample& sample : samples) {
        Result part = value_on_average(definition, {&sample, 1});
        if (!part.value) return part;
        sum += *part.value;
    }
    return {.value = sum};
}

}  // namespace perfcore::metrics
