#pragma once

// The options that `top` and `export` share. Mistakes are UsageErrors.

#include <chrono>
#include <string_view>

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

/// Reads milliseconds, from 100 to a day's worth. Readings can cost writes that other clients need.
std::chrono::milliseconds parse_period(std::string_view option, std::string_view text);

/// Finds what is wrong with the arguments of -e on any machine, so that it is said without a daemon.
void check_event_lists(const Arguments& lists);

}  // namespace perfcore::cli
