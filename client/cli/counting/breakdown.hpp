#pragma once

// Turns what the open events counted into rows: one for each event, CPU, socket or PMU. It talks to no
// daemon.

#include <compare>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "client/cli/counting/plan.hpp"

namespace perfcore::cli {

/// One of a selected event's PMUs, on one CPU or in all of the tasks.
struct Source {
    std::size_t selected = 0;
    std::size_t match = 0;
    std::optional<int> cpu;

    auto operator<=>(const Source&) const = default;
};

using CountsBySource = std::map<Source, std::vector<PartCount>>;

/// The rows are the same, and in the same order, whatever the counts. They cover `elapsed`.
std::vector<Row> make_rows(std::span<const Selected> selection, const Target& target, Breakdown breakdown,
                           const CountsBySource& counts, Duration elapsed);

}  // namespace perfcore::cli
