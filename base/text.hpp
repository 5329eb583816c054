#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace perfcore {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
/// Empty pieces are kept, so there is always one more than there are separators.
std::vector<std::string_view> split_at(char separator, std::string_view text);

/// Users' text for a message or a log: in single quotes, with control characters escaped, cut if very long.
std::string quote(std::string_view text);

/// Shell-style matching with `*`, `?` and `[...]`.
bool glob_matches(const std::string& pattern, const std::string& name);

/// " Did you mean 'a' or 'b'?" with the names nearest to `typed`, or nothing if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string> names);

/// Reads "0-3,8" into ascending CPUs, each once. Refuses anything else with EINVAL.
std::vector<Cpu> parse_cpu_list(std::string_view list);
std::string format_cpu_list(std::span<const Cpu> cpus);

/// Reads "4ms", "4 ms" or "0.1s". Refuses a bare number with EINVAL, naming the units.
Duration parse_duration(std::string_view text);
/// "4ms", "15.625ms", "2s".
std::string format_duration(Duration duration);

}  // namespace perfcore
