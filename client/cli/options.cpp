#include "client/cli/options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include <CLI/CLI.hpp>

#include "core/base/text.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {
namespace {

using Arguments = std::vector<std::string>;
using Action = decltype(Invocation::action);

/// Reads `app`'s options and returns the words from the first one that is not an option, untouched. CLI11's
/// subcommands and positionals would look inside them, and they may be another program's.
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
    if (rest.front() != "--") {
        throw UsageError("There is no option {}. See '{} --help'.", quote(rest.front()), app.get_name());
    }
    rest.erase(rest.begin());
    return rest;
}

CLI::Option* add_repeatable(CLI::App& app, const char* names, Arguments& values, const char* help) {
    return app.add_option(names, values, help)->allow_extra_args(false);
}

void refuse_extra(const CLI::App& app, const Arguments& rest, std::size_t allowed) {
    if (rest.size() <= allowed) return;
    throw UsageError("{} is one argument too many. See '{} --help'.", quote(rest[allowed]), app.get_name());
}

std::optional<int> whole_number(std::string_view text) {
    int number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc{} && end == text.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

std::vector<int> parse_pids(std::string_view list) {
    std::vector<int> pids;
    for (std::size_t start = 0; start <= list.size();) {
        const auto word = list.substr(start, list.find(',', start) - start);
        const int pid = whole_number(word).value_or(0);
        if (pid == 0)
            throw UsageError("{} is not a list of process ids. Write it as in -p 12,345.", quote(list));
        if (std::ranges::find(pids, pid) == pids.end()) pids.push_back(pid);
        start += word.size() + 1;
    }
    return pids;
}

std::optional<std::chrono::milliseconds> parse_interval(std::string_view text) {
    const auto number = whole_number(text);
    if (!number)
        throw UsageError("{} is not a whole number of milliseconds. Write it as in -I 1000.", quote(text));
    return *number == 0 ? std::nullopt : std::optional(std::chrono::milliseconds(*number));
}

Action parse_stat(const Arguments& arguments) {
    CLI::App app(
        "Counts events while COMMAND runs, or until Ctrl-C, with the options and output of perf stat.",
        "perfcore stat");
    app.footer("The options end at COMMAND or at '--': perfcore stat [OPTIONS] [--] [COMMAND [ARGUMENT]...]");
    StatOptions options;
    std::optional<std::string> cpus;
    std::optional<std::string> pids;
    std::optional<std::string> interval;
    bool no_inherit = false;

    add_repeatable(app, "-e,--event", options.event_lists, "Events and {groups}; see 'perfcore list'")
        ->type_name("LIST");
    app.option_defaults()->take_last();
    app.add_flag("-a,--all-cpus", options.all_cpus, "Count on all CPUs");
    app.add_option("-C,--cpu", cpus, "Count on these CPUs, such as 0-3,8")->type_name("LIST");
    app.add_option("-p,--pid", pids, "Count every thread of these processes")->type_name("LIST");
    app.add_flag("-i,--no-inherit", no_inherit, "Do not count new threads and children");
    app.add_option("-I,--interval-print", interval, "Print the counts of each interval")->type_name("MS");
    auto* csv =
        app.add_option("-x,--field-separator", options.separator, "Print fields with this between them");
    app.add_flag("-j,--json-output,--json", options.json, "Print one JSON object a line")->excludes(csv);
    app.add_flag("-B,--big-num,!--no-big-num", options.group_digits,
                 "Group digits as the locale does (default)");
    app.add_option("-o,--output", options.output, "Print to a file, not to stderr")->type_name("FILE");
    app.add_flag("--append", options.append, "Add to the end of that file");
    options.command = parse_options(app, arguments);

    options.inherit = !no_inherit;
    if (options.separator == "\\t") options.separator = "\t";
    if (options.output == "-") options.output.reset();
    if (pids) options.pids = parse_pids(*pids);
    if (interval) options.interval = parse_interval(*interval);
    try {
        for (const auto& list : options.event_lists) events::parse_event_list(list);
        if (cpus) {
            options.cpus_as_typed = *cpus;
            for (const Cpu cpu : parse_cpu_list(*cpus)) options.cpus.push_back(static_cast<int>(cpu));
        }
    } catch (const Refusal& refusal) {
        throw UsageError("{}", refusal.what());
    }
    return options;
}

Action parse_list(const Arguments& arguments) {
    CLI::App app("Lists the PMUs and their events.", "perfcore list");
    app.footer(
        "perfcore list PATTERN lists the PMUs or events whose names contain PATTERN or match it as a glob.");
    const Arguments rest = parse_options(app, arguments);
    refuse_extra(app, rest, 1);
    return ListOptions{.pattern = rest.empty() ? "" : rest.front()};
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
    Action (*parse)(const Arguments&);
};

constexpr std::array subcommands{
    Subcommand{"list", "List the PMUs and their events", parse_list},
    Subcommand{"stat", "Count events, as perf stat does", parse_stat},
    Subcommand{"status", "Show who holds each counter and who waits", parse_status},
};

Invocation parse_invocation(const Arguments& arguments) {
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

    const Arguments rest = parse_options(app, arguments);
    if (rest.empty()) throw UsageError("Give a command, such as 'perfcore list'. See 'perfcore --help'.");
    std::vector<std::string> names;
    for (const auto& each : subcommands) {
        if (each.name == rest.front()) return {daemon, each.parse({rest.begin() + 1, rest.end()})};
        names.emplace_back(each.name);
    }
    throw UsageError("There is no command {}.{} See 'perfcore --help'.", quote(rest.front()),
                     did_you_mean(rest.front(), names));
}

}  // namespace

Invocation parse_command_line(const Arguments& arguments) {
    try {
        return parse_invocation(arguments);
    } catch (const Help& help) {
        return {.action = help};
    }
}

}  // namespace perfcore::cli
