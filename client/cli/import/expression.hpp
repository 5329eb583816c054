#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace perfcore::cli::importer {

/// Turns one of perf's MetricExpr into one of our formulas. `variable_for` gets the name of each event or
/// metric, written as for -e. Refuses what it cannot read.
std::string formula_from(std::string_view expression,
                         const std::function<std::string(const std::string&)>& variable_for);

}  // namespace perfcore::cli::importer
