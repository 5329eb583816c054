#pragma once

#include <cstdio>
#include <set>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace perfcore::cli::exec {

/// What an errno or a count cannot tell the user. Notes share stderr with perf's results, so they are written
/// as comments, and each only once.
class Notes {
public:
    template <typename... Args>
    void say(fmt::format_string<Args...> sentence, Args&&... args) {
        const auto [line, is_new] =
            said_.insert("# perfcore: " + fmt::format(sentence, std::forward<Args>(args)...) + '\n');
        if (is_new) std::fputs(line->c_str(), stderr);
    }

    /// For a refusal that the command may well have expected. It is said only by `explain_failure`.
    void hold(std::string sentence) { held_.insert(std::move(sentence)); }
    void explain_failure() {
        for (const std::string& sentence : held_) say("{}", sentence);
    }

private:
    std::set<std::string> said_;
    std::set<std::string> held_;
};

}  // namespace perfcore::cli::exec
