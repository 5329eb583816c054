#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace perfcore::cli::top {

struct Size {
    std::size_t columns = 0;
    std::size_t rows = 0;
};

/// One row of the terminal. Each of its characters is printable and one column wide.
struct Line {
    enum class Style { plain, heading, bar };

    std::wstring text;
    Style style = Style::plain;
};

using Screen = std::vector<Line>;

}  // namespace perfcore::cli::top
