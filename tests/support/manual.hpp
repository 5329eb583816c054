#pragma once

#include <string>

#include "base/text.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {

/// The lines of a page's fenced blocks in one language.
inline Words examples_in(const std::string& page, const std::string& language) {
    Words lines;
    bool inside = false;
    for (const auto& line : split(contents(PERFCORE_SOURCE_DIR "/docs/" + page), '\n')) {
        if (trimmed(line).starts_with("```")) {
            inside = trimmed(line) == "```" + language;
        } else if (inside) {
            lines.push_back(line);
        }
    }
    return lines;
}

/// The lines of a page that start with one of these.
inline Words lines_in(const std::string& page, const Words& starts) {
    Words lines = lines_of(contents(PERFCORE_SOURCE_DIR "/docs/" + page));
    std::erase_if(lines, [&](const std::string& line) {
        return std::ranges::none_of(starts,
                                    [&](const std::string& start) { return line.starts_with(start); });
    });
    return lines;
}

inline const std::string our_programs_first = "PATH=" PERFCORE_BIN_DIR ":/usr/bin:/bin";

}  // namespace perfcore::testing
