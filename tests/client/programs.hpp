#pragma once

// What the tests of perfcore have in common.

#include <csignal>
#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

inline Words split(const std::string& text, char separator) {
    Words words;
    std::istringstream stream(text + separator);
    for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
    return words;
}

/// The fields of each row of `-x ';'`.
inline std::vector<Words> rows_in(const std::string& text) {
    std::vector<Words> rows;
    for (const auto& line : split(text, '\n')) {
        if (!line.empty() && !line.starts_with('#')) rows.push_back(split(line, ';'));
    }
    return rows;
}

inline const Words thunderx2{"--emulate", "thunderx2"};
inline const std::string rotate_freely = "[[policy]]\npmu = \"*\"\nmux = \"rotate\"\nwrite_limit = false\n";

inline DaemonSetup real_time_thunderx2(const std::string& config = "") {
    return {"thunderx2", config, false};
}

}  // namespace perfcore::testing
