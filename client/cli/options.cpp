#include "client/cli/options.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>

#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"

namespace perfcore::cli {
namespace {

using Action = decltype(Invocation::action);

Action parse_list(const Arguments& arguments) {
    CLI::App app("Lists the PMUs and their events, or the metrics.", "perfcore list");
    app.footer(
        "perfcore list PATTERN lists the PMUs or events whose names contain PATTERN or match it as a glob.\n"
        "perfcore list metrics [PATTERN] lists the metrics for 'perfcore stat -M'.");
    bool json = false;
    app.add_flag("-j,--json", json, "Print a JSON list, with the keys of perf list --json");
    Arguments reordered = arguments;  // The flag may also follow the pattern.
    std::ranges::stable_partition(reordered,
                                  [](const std::string& word) { return word == "--json" || word == "-j"; });
    const Arguments rest = parse_options(app, reordered);
    const bool metrics = !rest.empty() && rest.front() == "metrics";
    const std::size_t most = metrics ? 2 : 1;
    refuse_extra(app, rest, most);
    return ListOptions{.pattern = rest.size() == most ? rest.back() : "", .metrics = metrics, .json = json};
}

Action parse_status(const Arguments& arguments) {
    CLI::App app("Shows each PMU's policy, who holds its counters, who waits, and its writes.",
                 "perfcore status");
    StatusOptions options;
    app.add_flag("-j,--json", options.json, "Print the daemon's answer as JSON");
    refuse_extra(app, parse_options(app, arguments), 0);
    return options;
}

struct Subcommand {
    std::string_view name;
    std::string_view summary;
    std::function<Action(const Arguments&)> parse;
};

const std::array subcommands{
    Subcommand{"list", "List the PMUs and their events, or the metrics", parse_list},
    Subcommand{"stat", "Count events, as perf stat does", parse_stat},
    Subcommand{"status", "Show who holds each counter and who waits", parse_status},
    Subcommand{"doctor", "Say what stands between this machine and right counts", parse_doctor},
    Subcommand{"registers", "Show a device's registers, and how they were accessed", parse_registers},
    Subcommand{"top", "Watch rates, counters and write budgets", parse_top},
    Subcommand{"export", "Serve events and metrics to Prometheus", parse_export},
    Subcommand{"import", "Convert perf's tables of events and metrics", parse_import},
    Subcommand{"exec", "Run perf, or a program like it, on the daemon's PMUs", parse_exec},
};

Action with_metric_files(Action action, const Arguments& files) {
    const auto add = [&](auto& options) {
        if constexpr (requires { options.metric_files; })
            options.metric_files.insert(options.metric_files.begin(), files.begin(), files.end());
    };
    std::visit(add, action);
    return action;
}

}  // namespace

Invocation parse_command_line(const Arguments& arguments) try {
    CLI::App app("Counts hardware and software events through perfcored.", "perfcore");
    std::string footer = "Commands, which follow these options and have their own --help:";
    for (const auto& each : subcommands) footer += fmt::format("\n  {:<28}{}", each.name, each.summary);
    app.footer(footer);
    app.set_version_flag("--version", "perfcore " PERFCORE_VERSION);

    DaemonOptions daemon;
    auto* socket =
        app.add_option("--socket", daemon.socket, "The daemon's socket; the default is $PERFCORE_SOCKET")
            ->type_name("PATH");
    app.add_option("--emulate", daemon.emulate, "Start a private daemon on an emulated machine")
        ->type_name("MACHINE|FILE")
        ->excludes(socket);
    add_repeatable(app, "--config", daemon.configs, "Start a private daemon with this configuration")
        ->type_name("FILE")
        ->excludes(socket);
    Arguments metric_files;
    add_repeatable(app, "--metrics", metric_files, "Read more metrics from this file")->type_name("FILE");

    const Arguments rest = parse_options(app, arguments);
    for (const std::string& config : daemon.configs | std::views::reverse) {
        std::error_code unreadable;
        if (const auto folder = data::folder_beside(config, "metrics.d"); is_directory(folder, unreadable))
            metric_files.insert(metric_files.begin(), folder);
    }
    if (rest.empty()) throw UsageError("Give a command, such as 'perfcore list'. See 'perfcore --help'.");
    std::vector<std::string> names;
    for (const auto& each : subcommands) {
        if (each.name == rest.front())
            return {daemon, with_metric_files(each.parse({rest.begin() + 1, rest.end()}), metric_files)};
        names.emplace_back(each.name);
    }
    throw UsageError("There is no command {}.{} See 'perfcore --help'.", quote(rest.front()),
                     did_you_mean(rest.front(), names));
} catch (const Help& help) {
    return {.action = help};
}

}  // namespace perfcore::cli
