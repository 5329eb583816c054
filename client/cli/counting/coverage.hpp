#pragma once

// On a machine with several kinds of CPU, each kind has a PMU of its own. A task's event on one of them is
// enabled wherever the task runs, so the kernel's times cannot tell multiplexing from time spent on another
// kind. This finds the time that each PMU covered, to which alone its count may be scaled.
//
// An event that is counted on all kinds needs nothing more, as its parts share the task's time. For any other
// the time is measured, by a dummy event on each CPU of its PMU.

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "client/cli/counting/plan.hpp"

namespace perfcore::cli {

class Coverage {
public:
    Coverage() = default;
    /// Opens the clocks that these parts need, disabled.
    Coverage(client::Client& client, std::span<const Selected> selection, std::span<const OpenPart> parts);

    /// They are to be enabled and read with the parts.
    client::Events clocks() const;
    /// `counts` are those of the parts, in order, and `count_of` gives a clock's.
    void narrow(std::span<PartCount> counts,
                const std::function<proto::Count(const client::Event&)>& count_of) const;

private:
    /// One PMU in one task.
    struct Measured {
        std::vector<std::size_t> parts;
        std::vector<client::Event> clocks;  // There are none if they could not be opened.
    };

    std::vector<std::vector<std::size_t>> sharing_;  // the parts of one event in one task
    std::set<std::size_t> unrotated_;                // those of them whose PMU has `mux = "off"`
    std::map<std::pair<std::string, int>, Measured> measured_;
};

}  // namespace perfcore::cli
