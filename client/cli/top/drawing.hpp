#pragma once

// Text, numbers and small graphs that fit a terminal.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/terminal/screen.hpp"

namespace perfcore::cli::top {

using Cells = std::vector<std::string>;

/// All text passes through here, other users' event names included, so only printable ASCII is let by.
std::wstring printable(std::string_view text);

void add_wrapped(Screen& lines, std::string_view text, std::size_t columns);

/// Aligns a name and its figures. Names are shortened to leave `spare` columns, and then the figures that do
/// not fit are left out whole, because a cut number reads as another.
std::vector<std::wstring> tabulated(const std::vector<Cells>& rows, std::size_t columns, std::size_t spare);

/// The latest rates, newest last, from zero to the highest of them.
std::wstring sparkline(const std::deque<std::optional<double>>& rates, std::size_t width, bool unicode);

std::string gauge(std::uint64_t used, std::uint64_t capacity);

/// Three significant digits and an SI prefix: "0", "0.25", "12.3M".
std::string abbreviated(double number);

/// The same with its unit, which is changed to one that suits it: 0.002 GB/s is "2.00 MB/s", and 8000 msec/s
/// is "8.00 CPUs".
std::string with_unit(double number, std::string_view unit);

}  // namespace perfcore::cli::top
