#include "client/cli/stat/options.hpp"

#include <algorithm>

#include "client/cli/arguments.hpp"
#include "core/base/text.hpp"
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

std::optional<std::chrono::milliseconds> parse_interval(std::string_view text) {
    const auto number = whole_number(text);
    if (!number)
        throw UsageError("{} is not a whole number of milliseconds. Write it as in -I 1000.", quote(text));
    return *number == 0 ? std::nullopt : std::optional(std::chrono::milliseconds(*number));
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

}  // namespace perfcore::cli
