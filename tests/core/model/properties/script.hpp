#pragma once

#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {

/// Names an event in a script, whatever handle it gets. It also decides which client opens the event.
using Label = int;
constexpr int clients = 2;
constexpr int client_of(Label label) { return label % clients; }

constexpr int hardware_events = 8;  ///< numbered from 1; few, so that groups often match and share

/// A request, with labels in place of handles, or else "reload", "take_over" or "hang_up". A step whose event
/// or task does not exist does nothing, so any part of a script is a script.
struct Step {
    std::string method;
    Json params;
};
using Script = std::vector<Step>;

/// The same on every machine and with every standard library.
Script random_script(std::uint64_t seed);
/// Puts some before random steps.
Script with_takeovers(Script script, std::uint64_t seed);
std::string to_text(const Script& script);

}  // namespace perfcore::testing
