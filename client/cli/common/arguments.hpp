#pragma once

#include <optional>
#include <string_view>

#include <CLI/CLI.hpp>

#include "client/cli/common/command.hpp"

namespace perfcore::cli {

/// Reads `app`'s options and returns the words from the first one that is not an option, untouched. CLI11's
/// subcommands and positionals would look inside them, and they may be another program's. Throws UsageError
/// or Help.
Arguments parse_options(CLI::App& app, const Arguments& arguments);

inline CLI::Option* add_repeatable(CLI::App& app, const char* names, Arguments& values, const char* help) {
    return app.add_option(names, values, help)->allow_extra_args(false);
}

/// Newer releases of CLI11 would take an empty value for an absent option, so that `-C ""` counted elsewhere.
inline auto* add_text(CLI::App& app, const char* names, std::optional<std::string>& text, const char* help) {
    return app.add_option_function<std::string>(names, [&](const std::string& given) { text = given; }, help);
}

void refuse_extra(const CLI::App& app, const Arguments& rest, std::size_t allowed);
std::optional<int> whole_number(std::string_view text);

}  // namespace perfcore::cli
