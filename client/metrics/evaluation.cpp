#include "client/metrics/evaluation.hpp"

#include <chrono>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "client/metrics/formula.hpp"

namespace perfcore::metrics {
namespace {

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
