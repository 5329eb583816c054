#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/metrics/formula.hpp"
#include "perfcore/client.hpp"

namespace perfcore::metrics {

/// What formulas may ask about a machine.
struct Facts {
    std::optional<std::string> cpuid;  ///< With none, the metrics of every CPU apply.
    Variables constants;               ///< by their variables, such as "#slots"
    std::vector<proto::CpuPlace> cpus;
    std::function<bool(const std::string& event)> has_event = [](const std::string&) { return true; };

    bool has(const std::string& constant) const {
        return constants.contains(constant) && constants.at(constant) != 0;
    }
};

/// `counted` are the CPUs that will be counted, with none for all, or nothing for tasks. The
/// client must outlive the result.
Facts facts_of(client::Client& client, const std::optional<std::vector<int>>& counted = std::vector<int>{});

/// The values of `extent_variables` for these CPUs.
Variables extent_of(std::span<const proto::CpuPlace> cpus);

}  // namespace perfcore::metrics
