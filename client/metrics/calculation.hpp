#pragma once

// A metric as it is worked out on one machine: its formula and those of the metrics that it uses, less the
// branches that the machine's constants rule out. An event that several of them use is one term.

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "client/metrics/definition.hpp"
#include "client/metrics/facts.hpp"

namespace perfcore::metrics {

class Calculation {
public:
    /// The metric of that name which `user` means, or null.
    using Lookup = std::function<const Definition*(const std::string& name, const Definition& user)>;

    /// A copy with its `calculation` and `terms`, or else with `unavailable`. Refuses a metric that uses
    /// itself or an unknown one.
    static Definition prepare(const Definition& definition, const Lookup& look_up, const Facts& facts);

    /// `pmus` has the number of PMUs that each term was added up from, if that is not one. `cpus` are those
    /// that the row is for, if they are not all.
    void set_extent(std::span<const double> pmus, const Variables& cpus);
    /// Nothing if a step that matters divides by zero or has no real result.
    std::optional<double> value(std::span<const double> terms, double seconds);

    /// The machine's, if the formula counts CPUs, cores or the like.
    const std::vector<proto::CpuPlace>& cpus() const { return cpus_; }

private:
    class Builder;
    struct Input {
        double count = 0;
        double pmus = 1;
    };
    struct Step {
        Formula formula;
        double result = 0;
    };

    // Formulas point into these.
    std::deque<Input> inputs_;
    std::deque<Step> steps_;  // Each follows those that it uses.
    Variables constants_;
    double seconds_ = 0;

    Variables whole_machine_;
    std::vector<proto::CpuPlace> cpus_;
};

}  // namespace perfcore::metrics
