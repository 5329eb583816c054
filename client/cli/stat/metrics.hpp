#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/counting/row.hpp"

namespace perfcore::cli {

/// The derived figure that perf prints beside a count.
struct Metric {
    double value = 0;
    std::string unit;
    int decimals = 3;
    std::string_view suffix;           ///< follows the value in human output
    std::string unavailable;           ///< why a metric of -M has no value
    std::string unconfirmed;           ///< what is in doubt about its formula
    std::optional<double> margin = 0;  ///< none if unknown
};

/// The heading of a row's column under --metric-only, which as in perf leaves out plain rates.
std::optional<std::string> metric_heading(const Row& row);

/// One for each row. Most are taken against another row of the same place.
std::vector<std::optional<Metric>> metrics_of(std::span<const Row> rows, Duration elapsed);

}  // namespace perfcore::cli
