#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// The counts in an answer to `read` that is byte for byte what this release's daemon writes, with no flags or errors.
/// Nothing for any other line, which is for the Decoder. It is the longest message that must be fast, and even
/// simdjson takes half of the time that a whole read may.
std::optional<Counts> scan_plain_answer(std::string_view line, std::uint64_t id, std::size_t counts_to_expect);

}  // namespace perfcore::proto
