#include "client/cli/common/arguments.hpp"

#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore::cli {

Arguments parse_options(CLI::App& app, const Arguments& arguments) {
    app.prefix_command();
    try {
        app.parse(Arguments(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForHelp&) {
        throw Help{app.help()};
    } catch (const CLI::CallForVersion& version) {
        throw Help{fmt::format("{}\n", version.what())};
    } catch (const CLI::ParseError& error) {
        throw UsageError("{}. See '{} --help'.", error.what(), app.get_name());
    }

    Arguments rest = app.remaining();
    if (rest.empty() || !rest.front().starts_with('-')) return rest;
    if (rest.front() != "--")
        throw UsageError("There is no option {}. See '{} --help'.", quote(rest.front()), app.get_name());
    rest.erase(rest.begin());
    return rest;
}

void refuse_extra(const CLI::App& app, const Arguments& rest, std::size_t allowed) {
    if (rest.size() <= allowed) return;
    throw UsageError("{} is one argument too many. See '{} --help'.", quote(rest[allowed]), app.get_name());
}

std::optional<int> whole_number(std::string_view text) {
    const auto number = number_in<int>(text);
    return number >= 0 ? number : std::nullopt;
}

}  // namespace perfcore::cli
