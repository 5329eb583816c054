#include "client/cli/stat/options.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {
namespace {

std::vector<int> parse_ids(std::string_view list, std::string_view kind, std::string_view option) {
    std::vector<int> ids;
    for (const std::string_view word : split_at(',', list)) {
        const int id = whole_number(word).value_or(0);
        if (id == 0)
            throw UsageError("{} is not a list of {} ids. Write it as in {} 12,345.", quote(list), kind,
                             option);
        if (std::ranges::find(ids, id) == ids.end()) ids.push_back(id);
    }
    return ids;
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
    if (options.breakdown.by == Aggregation::thread && options.runs > 1)
        throw UsageError("--per-thread does not go with -r, since each run can have other threads.");
    if (options.table && options.runs < 2)
        throw UsageError("--table lists the runs of -r. Add -r N, of at least 2.");
    if (!options.cgroups.empty() && options.cgroups.front().lists == 0 && options.metric_lists.empty())
        throw UsageError("-G is about the events before it. Put -e first, or use --for-each-cgroup.");
    if (!options.filters.empty() && options.filters.front().lists == 0)
        throw UsageError("--filter is about the tracepoints of the -e before it. Put -e first.");
    for (const std::string& list : options.metric_lists) {
        if (!list.ends_with(".toml")) continue;
        throw UsageError(
            "-M takes the names of metrics. Give {} first: perfcore --metrics FILE stat -M NAME.",
            quote(list));
    }
}

/// The arguments that are checked once all are known.
struct Texts {
    std::optional<std::string> cpus;
    std::optional<std::string> pids;
    std::optional<std::string> tids;
    std::optional<std::string> each_cgroup;
    std::optional<std::string> interval;
    std::optional<std::string> interval_count;
    std::optional<std::string> delay;
    std::optional<std::string> timeout;
    std::optional<std::string> runs;
    std::optional<std::string> output_fd;
    Arguments filters;
    Arguments cgroups;
};

struct RowOption {
    const char* names;
    Aggregation by;
    const char* help;
};
constexpr std::array row_options{
    RowOption{"-A,--no-aggr", Aggregation::cpu, "Print a row for each CPU"},
    RowOption{"--per-core", Aggregation::core, "Print a row for each core"},
    RowOption{"--per-die", Aggregation::die, "Print a row for each die"},
    RowOption{"--per-socket", Aggregation::socket, "Print a row for each socket"},
    RowOption{"--per-node", Aggregation::node, "Print a row for each NUMA node"},
    RowOption{"--per-thread", Aggregation::thread, "Print a row for each thread"}};

void add_event_options(CLI::App& app, StatOptions& options, Texts& texts) {
    add_repeatable(app, "-e,--event", options.event_lists, "Events and {groups}; see 'perfcore list'")
        ->type_name("LIST");
    add_repeatable(app, "-M,--metrics", options.metric_lists, "Metrics; see 'perfcore list metrics'")
        ->type_name("LIST");
    add_repeatable(app, "--filter", texts.filters, "Count only some hits of the last -e's tracepoints")
        ->type_name("FILTER");
    auto* const cgroups =
        add_repeatable(app, "-G,--cgroup", texts.cgroups, "A cgroup for each event before it, or one for all")
            ->type_name("LIST");
    app.add_flag("-d,--detailed", options.detail, "Add cache events; up to -ddd for more");
    app.add_flag("-v,--verbose")
        ->description("Print each count with its times, and why an event is not supported");
    app.option_defaults()->take_last();
    add_text(app, "--for-each-cgroup", texts.each_cgroup, "Count all events in each of these cgroups")
        ->type_name("LIST|REGEX")
        ->excludes(cgroups);
    app.add_flag("-n,--null", options.no_default_events, "Count no default events");
    app.add_flag("-g,--group", options.one_group, "Make all events one group");
    app.add_flag("!--metric-no-group", options.group_metrics, "Do not group a metric's events");
    app.add_flag("!--metric-no-merge", options.merge_metrics, "Do not let metrics share events");
    app.add_flag("--hybrid-merge")->description("Accepted as in perf; hybrid CPUs' counts are always merged");
    auto* const user = app.add_flag("--all-user", options.only_user, "Count in user mode only");
    app.add_flag("--all-kernel", options.only_kernel, "Count in kernel mode only")->excludes(user);
}

void add_run_options(CLI::App& app, StatOptions& options, Texts& texts) {
    app.add_flag("-a,--all-cpus", options.all_cpus, "Count on all CPUs");
    add_text(app, "-C,--cpu", texts.cpus, "Count on these CPUs, such as 0-3,8")->type_name("LIST");
    add_text(app, "-p,--pid", texts.pids, "Count every thread of these processes")->type_name("LIST");
    add_text(app, "-t,--tid", texts.tids, "Count these threads")->type_name("LIST");
    app.add_flag("-i,--no-inherit")->description("Do not count new threads and children");
    add_text(app, "-I,--interval-print", texts.interval, "Print the counts of each interval")
        ->type_name("MS");
    add_text(app, "--interval-count", texts.interval_count, "Stop after this many intervals")->type_name("N");
    add_text(app, "-D,--delay", texts.delay, "Wait this long before counting, or with -1 for --control")
        ->type_name("MS");
    add_text(app, "--control", options.control, "Take 'enable' and 'disable' from here")
        ->type_name("fd:N[,ACK]|fifo:FILE[,ACK]");
    add_text(app, "--timeout", texts.timeout, "Count this long, then end the command")->type_name("MS");
    add_text(app, "-r,--repeat", texts.runs, "Print the mean of this many runs; 0 runs for ever")
        ->type_name("N");
    add_text(app, "--pre", options.before, "Run this shell command before each run")->type_name("COMMAND");
    add_text(app, "--post", options.after, "Run this one after each")->type_name("COMMAND");
    app.add_flag("-S,--sync", options.sync, "Call sync() before each run");
}

void add_output_options(CLI::App& app, StatOptions& options, Texts& texts) {
    for (const RowOption& each : row_options) app.add_flag(each.names)->description(each.help);
    app.add_flag("--percore-show-thread", options.breakdown.percore_shows_cpus,
                 "With -A: give each CPU its core's sum of a percore event");
    app.add_flag("!--no-merge", options.breakdown.merge, "Print a row for each PMU that a name stands for");
    auto* csv =
        add_text(app, "-x,--field-separator", options.separator, "Print fields with this between them");
    app.add_flag("-j,--json-output,--json", options.json, "Print one JSON object a line")->excludes(csv);
    app.add_flag("-B,--big-num,!--no-big-num", options.group_digits,
                 "Group digits as the locale does (default)");
    app.add_flag("--scale,!--no-scale", options.scale,
                 "Scale multiplexed counts to the whole time (default)");
    app.add_flag("--metric-only", options.metric_only, "Print only the metrics, in columns");
    app.add_flag("--summary", options.summary, "With -I: print the totals too");
    app.add_flag("!--no-csv-summary", options.label_summary, "With -x: do not label those 'summary'");
    app.add_flag("--table", options.table, "With -r: print the time of each run");
    app.add_flag("--interval-clear", options.clear_screen, "With -I: clear the screen for each interval");
    app.add_flag("--quiet", options.quiet, "Print nothing");
    app.add_flag("!--no-notes", options.notes,
                 "Print no notes and no '# ' lines; PERFCORE_NO_NOTES=1 does the same");
    auto* file =
        add_text(app, "-o,--output", options.output, "Print to a file, not to stderr")->type_name("FILE");
    app.add_flag("--append", options.append, "Add to the end of that file");
    add_text(app, "--log-fd", texts.output_fd, "Print to this descriptor")->type_name("N")->excludes(file);
}

// docs/perf-stat.md lists them all, with the reasons.
void add_unsupported_options(CLI::App& app) {
    for (const std::string names :
         {"-T,--transaction", "--topdown", "--td-level", "--smi-cost", "--iostat", "--cputype",
          "-b,--bpf-prog", "--bpf-counters", "--bpf-attr-map", "--pfm-events", "--per-cache", "--per-cluster",
          "--metric-no-threshold"}) {
        const auto refuse = [names](const Arguments& /*values*/) {
            throw UsageError("perf's option {} is not supported. 'man perfcore' lists those that are.",
                             names.substr(names.find("--")));
        };
        app.add_option_function<Arguments>(names, refuse)->expected(0, 1)->group("");
    }
}

void read_ordered_options(const CLI::App& app, const Texts& texts, StatOptions& options) {
    for (std::size_t lists = 0; const CLI::Option* given : app.parse_order()) {
        if (given->check_lname("event")) ++lists;
        if (given->check_lname("filter"))
            options.filters.push_back({lists, texts.filters.at(options.filters.size())});
        if (given->check_lname("cgroup"))
            options.cgroups.push_back({lists, texts.cgroups.at(options.cgroups.size())});
        for (const RowOption& each : row_options) {
            if (std::string_view(each.names).ends_with(given->get_name())) options.breakdown.by = each.by;
        }
    }
}

void read_texts(const Texts& texts, StatOptions& options) {
    if (texts.pids) options.pids = parse_ids(*texts.pids, "process", "-p");
    if (texts.tids && !texts.pids)
        options.tids = parse_ids(*texts.tids, "thread", "-t");  // As in perf, -p wins.
    if (texts.each_cgroup) options.each_cgroup.emplace(*texts.each_cgroup);
    options.interval = parse_milliseconds(texts.interval, "-I");
    options.start_disabled = texts.delay == "-1";
    if (!options.start_disabled) options.delay = parse_milliseconds(texts.delay, "-D");
    options.timeout = parse_milliseconds(texts.timeout, "--timeout");
    if (texts.interval_count) options.interval_count = parse_count(*texts.interval_count, "--interval-count");
    if (options.interval_count == 0) options.interval_count.reset();
    if (texts.runs) options.runs = parse_count(*texts.runs, "-r");
    if (texts.output_fd) {
        options.output_fd = whole_number(*texts.output_fd);
        if (!options.output_fd)
            throw UsageError("{} is not a descriptor. Write it as in --log-fd 3.", quote(*texts.output_fd));
        if (options.output_fd == 0) options.output_fd.reset();  // perf takes that for none.
    }
    if (texts.cpus) {
        options.cpus_as_typed = *texts.cpus;
        for (const Cpu cpu : blaming_usage([&] { return parse_cpu_list(*texts.cpus); }))
            options.cpus.push_back(static_cast<int>(cpu));
    }
}

}  // namespace

StatOptions parse_stat(const Arguments& arguments) {
    CLI::App app(
        "Counts events while COMMAND runs, or until Ctrl-C, with the options and output of perf stat.",
        "perfcore stat");
    app.footer("The options end at COMMAND or at '--': perfcore stat [OPTIONS] [--] [COMMAND [ARGUMENT]...]");
    StatOptions options;
    Texts texts;
    add_event_options(app, options, texts);
    add_run_options(app, options, texts);
    add_output_options(app, options, texts);
    add_unsupported_options(app);
    options.command = parse_options(app, arguments);

    read_ordered_options(app, texts, options);
    read_texts(texts, options);
    options.inherit = app.count("--no-inherit") == 0;
    options.verbose = app.count("--verbose") > 0;
    if (options.separator == "\\t") options.separator = "\t";
    if (options.output == "-") options.output.reset();
    const char* const no_notes = std::getenv("PERFCORE_NO_NOTES");
    if (options.quiet || (no_notes != nullptr && std::string_view(no_notes) == "1")) options.notes = false;
    check_combination(options);
    for (const auto& list : options.event_lists) blaming_usage([&] { events::parse_event_list(list); });
    return options;
}

}  // namespace perfcore::cli
