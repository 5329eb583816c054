#include "client/metrics/evaluation.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include <fmt/ranges.h>

#include "client/metrics/calculation.hpp"

namespace perfcore::metrics {
namespace {

Sample average_of(std::span<const Sample> samples) {
    Sample mean{.pmus = samples.front().pmus, .extent = samples.front().extent};
    mean.terms.resize(samples.front().terms.size());
    mean.margins.resize(mean.terms.size(), 0);
    const auto count = static_cast<double>(samples.size());
    for (const Sample& sample : samples) {
        for (std::size_t i = 0; i < sample.terms.size(); ++i) mean.terms[i] += sample.terms[i];
        for (std::size_t i = 0; i < sample.margins.size(); ++i)
            add_margin(mean.margins[i], sample.margins[i]);
        mean.duration += sample.duration;
    }
    for (std::size_t i = 0; i < mean.terms.size(); ++i) {
        mean.terms[i] /= count;
        if (auto& margin = mean.margins[i]) *margin /= count;
    }
    mean.duration /= std::ssize(samples);
    return mean;
}

Result without_value(const Definition& definition, const Sample& sample) {
    std::vector<std::string> zeros;
    for (std::size_t i = 0; i < sample.terms.size(); ++i) {
        if (sample.terms[i] == 0) zeros.push_back(definition.terms[i].event);
    }
    if (zeros.empty()) return {.reason = "Its formula divides by zero, or has no finite result."};
    return {.reason = fmt::format("Its formula divides by zero or has no finite result, as {} counted 0.",
                                  fmt::join(zeros, " and "))};
}

Result value_on_average(const Definition& definition, std::span<const Sample> samples) {
    Sample mean = average_of(samples);
    Calculation& calculation = *definition.calculation;
    calculation.set_extent(mean.pmus, mean.extent);
    const auto value = [&] {
        const auto unscaled =
            calculation.value(mean.terms, std::chrono::duration<double>(mean.duration).count());
        return unscaled ? std::optional(*unscaled * definition.scale) : std::nullopt;
    };
    Result result{.value = value()};
    if (!result.value) return without_value(definition, mean);

    for (std::size_t i = 0; i < mean.terms.size() && result.margin; ++i) {
        const std::optional<double> margin = mean.margins[i];
        if (margin == 0) continue;
        const double counted = mean.terms[i];
        const auto value_at = [&](double count) {
            mean.terms[i] = count;
            return value();
        };
        const auto high = margin ? value_at(counted + *margin) : std::nullopt;
        const auto low = margin ? value_at(std::max(0.0, counted - *margin)) : std::nullopt;
        mean.terms[i] = counted;
        add_margin(result.margin, high && low ? std::optional(std::max(std::abs(*high - *result.value),
                                                                       std::abs(*low - *result.value)))
                                              : std::nullopt);
    }
    return result;
}

}  // namespace

void add_margin(std::optional<double>& sum, std::optional<double> margin) {
    sum = sum && margin ? std::optional(*sum + *margin) : std::nullopt;
}

Result evaluate(const Definition& definition, std::span<const Sample> samples) {
    if (samples.empty()) return {.reason = "Nothing was counted."};
    for (const Sample& sample : samples) {
        if (!sample.missing.empty()) return {.reason = sample.missing};
    }
    if (definition.combine != Combine::sum) return value_on_average(definition, samples);

    Result sum{.value = 0};
    for (const Sample& sample : samples) {
        Result part = value_on_average(definition, {&sample, 1});
        if (!part.value) return part;
        *sum.value += *part.value;
        add_margin(sum.margin, part.margin);
    }
    return sum;
}

}  // namespace perfcore::metrics
