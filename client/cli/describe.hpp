#pragma once

// The text of `perfcore list` and `perfcore status`.

#include <span>
#include <string>

#include "perfcore/messages.hpp"

namespace perfcore::cli {

/// The PMUs and events that `pattern` selects, or all if it is empty. Refuses one that selects nothing.
std::string describe_pmus(std::span<const proto::Pmu> pmus, const std::string& pattern);

std::string describe_status(std::span<const proto::PmuStatus> pmus);

}  // namespace perfcore::cli
