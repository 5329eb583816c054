#pragma once

// Under a write limit an event can be given a counter well before the writes that start it are allowed.

#include <chrono>
#include <functional>
#include <set>
#include <string>

#include "base/units.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {

/// The longest window of these PMUs' write limits that is no longer than `at_most`, or 0.
Duration longest_window(client::Client& client, const std::set<std::string>& pmus, Duration at_most);

/// Waits until each of these leaders has been seen not to wait for the write limit, for three windows at
/// most, and returns those that have not. `pause` lets the time pass, and says whether to go on.
client::Events await_start(client::Client& client, client::Events leaders, const std::set<std::string>& pmus,
                           const std::function<bool(std::chrono::milliseconds)>& pause);

}  // namespace perfcore::cli
