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

/// Which rows there are, and which parts each adds up. That does not depend on the counts, so it is worked
/// out once. The selection and the target must outlive it.
class RowMaker {
public:
    RowMaker(std::span<const Selected> selection, const Target& target, Breakdown breakdown,
             std::span<const OpenPart> parts);

    /// `counts` are those of the parts, in order, and cover `elapsed`.
    std::vector<Row> rows(std::span<const PartCount> counts, Duration elapsed) const;

private:
    /// One of a selected event's PMUs, on one CPU or in all of the tasks.
    struct Source {
        std::size_t selected = 0;
        std::size_t match = 0;
        std::optional<int> cpu;
        std::optional<int> thread;  ///< only for rows by thread

        auto operator<=>(const Source&) const = default;
    };
    /// Which of an event's rows.
    struct Cell {
        std::optional<std::size_t> match;
        Place place;

        auto operator<=>(const Cell&) const = default;
    };
    using Cells = std::map<Cell, std::vector<Source>>;
    struct Recipe {
        std::size_t selected = 0;
        Cell cell;
        std::vector<Source> sources;
        std::vector<std::size_t> parts;
        std::size_t cpus = 0;
    };
    class Filler;

    Place coarsened(const Place& place, Aggregation by) const;
    Cells cells_of(std::size_t index) const;
    std::vector<std::size_t> parts_of(std::span<const Source> sources) const;

    std::span<const Selected> selection_;
    const Target& target_;
    Breakdown breakdown_;
    std::multimap<Source, std::size_t> parts_;
    std::vector<Cells> cells_;  // for each selected event
    std::vector<Recipe> recipes_;
};

}  // namespace perfcore::cli
