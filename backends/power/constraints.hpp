#pragma once

// Which events can run together, and on which counters.

#include <optional>
#include <span>
#include <vector>

#include "backends/power/event.hpp"

namespace perfcore::power {

/// The codes that count the same thing as `code`, in order of preference, starting with itself.
std::vector<Code> alternatives_of(Generation generation, const Code& code, bool task_bound);

/// The first of an event's alternatives that a counter can count. `place` chose that counter.
Code code_on(std::span<const Code> alternatives, Pmc pmc);

struct Applicant {
    std::span<const Code> alternatives;
    std::optional<Pmc> current;
};

/// A counter for each applicant, or nothing if they cannot run together. Of the combinations of alternatives
/// that move the fewest from their `current` counters it takes the first, varying the last applicant fastest.
/// Codes that name no counter then take the lowest free ones, in order.
std::optional<std::vector<Pmc>> place(Generation generation, std::span<const Applicant> applicants);

}  // namespace perfcore::power
