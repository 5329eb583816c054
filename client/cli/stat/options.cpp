#include "client/cli/stat/options.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {
namespace {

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

/// As in perf, 0 is the same as leaving the option out.
std::optional<std::chrono::milliseconds> parse_milliseconds(const std::optional<std::string>& text,
                                                            std::string_view option) {
    if (!text) return std::nullopt;
    const auto number = whole_number(*text);
    if (!number) {
        throw UsageError("{} is not a whole number of milliseconds. Write it as in {} 1000.", quote(*text),
                         option);
    }
    return *number == 0 ? std::nullopt : std::optional(std::chrono::milliseconds(*number));
}

int parse_count(const std::string& text, std::string_view option) {
    if (const auto number = whole_number(text)) return *number;
    throw UsageError("{} is not a whole number of times. Write it as in {} 5.", quote(text), option);
}

void check_combination(const StatOptions& options) {
    using namespace std::chrono_literals;
    if (options.interval_count && !options.interval)
        throw UsageError("--interval-count needs intervals. Add -I MS, or use --timeout MS.");
    if (options.timeout && options.interval)
        throw UsageError("--timeout does not go with -I. End the intervals with --interval-count.");
    if (options.timeout && *options.timeout < 10ms) throw UsageError("--timeout must be at least 10 ms.");
    for (const std::string& list : options.metric_lists) {
        if (!list.ends_with(".toml")) continue;
        throw UsageError(
            "-M takes the names of metrics. Give {} first: perfcore --metrics FILE stat -M NAME.",
            quote(list));
    }
}

}  // namespace

StatOptions parse_stat(const Arguments& arguments) {
    CLI::App app(
        "Counts events while COMMAND runs, or until Ctrl-C, with the options and output of perf stat.",
        "perfcore stat");
    app.footer("The options end at COMMAND or at '--': perfcore stat [OPTIONS] [--] [COMMAND [ARGUMENT]...]");
    StatOptions options;
    std::optional<std::string> cpus;
    std::optional<std::string> pids;
    std::optional<std::string> interval;
    std::optional<std::string> interval_count;
    std::optional<std::string> delay;
    std::optional<std::string> timeout;
    std::optional<std::string> runs;
    bool no_inherit = false;

    add_repeatable(app, "-e,--event", options.event_lists, "Events and {groups}; see 'perfcore list'")
        ->type_name("LIST");
    add_repeatable(app, "-M,--metrics", options.metric_lists, "Metrics; see 'perfcore list metrics'")
        ->type_name("LIST");
    app.option_defaults()->take_last();
    app.add_flag("-a,--all-cpus", options.all_cpus, "Count on all CPUs");
    add_text(app, "-C,--cpu", cpus, "Count on these CPUs, such as 0-3,8")->type_name("LIST");
    add_text(app, "-p,--pid", pids, "Count every thread of these processes")->type_name("LIST");
    app.add_flag("-i,--no-inherit", no_inherit, "Do not count new threads and children");
    add_text(app, "-I,--interval-print", interval, "Print the counts of each interval")->type_name("MS");
    add_text(app, "--interval-count", interval_count, "Stop after this many intervals")->type_name("N");
    add_text(app, "-D,--delay", delay, "Wait this long before counting")->type_name("MS");
    add_text(app, "--timeout", timeout, "Count this long, then end the command")->type_name("MS");
    add_text(app, "-r,--repeat", runs, "Print the mean of this many runs; 0 runs for ever")->type_name("N");
    const auto* per_cpu = app.add_flag("-A,--no-aggr")->description("Print a row for each CPU");
    const auto* per_socket = app.add_flag("--per-socket")->description("Print a row for each socket");
    const auto* no_merge =
        app.add_flag("--no-merge")->description("Print a row for each PMU that a name stands for");
    auto* csv =
        add_text(app, "-x,--field-separator", options.separator, "Print fields with this between them");
    app.add_flag("-j,--json-output,--json", options.json, "Print one JSON object a line")->excludes(csv);
    app.add_flag("-B,--big-num,!--no-big-num", options.group_digits,
                 "Group digits as the locale does (default)");
    add_text(app, "-o,--output", options.output, "Print to a file, not to stderr")->type_name("FILE");
    app.add_flag("--append", options.append, "Add to the end of that file");
    options.command = parse_options(app, arguments);

    options.inherit = !no_inherit;
    if (options.separator == "\\t") options.separator = "\t";
    if (options.output == "-") options.output.reset();
    if (pids) options.pids = parse_pids(*pids);
    if (delay == "-1")
        throw UsageError("-D -1 waits for perf's --control, which perfcore lacks. Give a time.");
    options.interval = parse_milliseconds(interval, "-I");
    options.delay = parse_milliseconds(delay, "-D");
    options.timeout = parse_milliseconds(timeout, "--timeout");
    if (interval_count) options.interval_count = parse_count(*interval_count, "--interval-count");
    if (options.interval_count == 0) options.interval_count.reset();
    if (runs) options.runs = parse_count(*runs, "-r");
    for (const CLI::Option* given : app.parse_order()) {
        if (given == per_cpu) options.breakdown.by = Aggregation::cpu;
        if (given == per_socket) options.breakdown.by = Aggregation::socket;
        if (given == no_merge) options.breakdown.merge = false;
    }
    check_combination(options);
    for (const auto& list : options.event_lists) blaming_usage([&] { events::parse_event_list(list); });
    if (cpus) {
        options.cpus_as_typed = *cpus;
        for (const Cpu cpu : blaming_usage([&] { return parse_cpu_list(*cpus); }))
            options.cpus.push_back(static_cast<int>(cpu));
    }
    return options;
}

}  // namespace perfcore::cli
