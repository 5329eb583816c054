#include "client/cli/stat/run.hpp"

#include <csignal>
#include <cstdint>
#include <cstring>
#include <memory>

#include <sys/wait.h>

#include <fmt/ranges.h>

#include "client/cli/common/daemon.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/stat/meter.hpp"
#include "client/cli/stat/printer.hpp"
#include "client/cli/stat/repeat.hpp"
#include "client/cli/stat/stop_condition.hpp"

namespace perfcore::cli {
namespace {

enum class Subject { command, processes, cpus };

/// An emulated machine knows no real process, so there a command only sets how long to count.
Subject subject_asked_for(const StatOptions& options, bool emulated) {
    if (!options.pids.empty()) return Subject::processes;
    const bool cpus = options.all_cpus || !options.cpus.empty() || options.command.empty() || emulated;
    return cpus ? Subject::cpus : Subject::command;
}

std::string subject_text(Subject subject, const StatOptions& options) {
    if (subject == Subject::command) return fmt::format("'{}'", fmt::join(options.command, " "));
    if (subject == Subject::processes) return fmt::format("process id '{}'", fmt::join(options.pids, ","));
    if (options.all_cpus || options.cpus.empty()) return "'system wide'";
    return fmt::format("'CPU(s) {}'", options.cpus_as_typed);
}

std::vector<Selected> select_all(client::Client& client, const StatOptions& options, bool system_wide,
                                 bool emulated) {
    if (options.event_lists.empty() && options.metric_lists.empty())
        return select_default_events(client, system_wide, emulated);
    auto selection = select_events(client, options.event_lists);
    if (options.metric_lists.empty()) return selection;

    const auto wanted =
        blaming_usage([&] { return metrics::Catalog(options.metric_files).select(options.metric_lists); });
    append_metrics(selection, client, wanted);
    return selection;
}

void report_fatal_signal(std::optional<int> wait_status, const StatOptions& options) {
    if (!wait_status || !WIFSIGNALED(*wait_status)) return;
    const char* comment = options.json || options.separator || options.interval ? "# " : "";
    fmt::print(stderr, "{}{}: {}\n", comment, options.command.front(), strsignal(WTERMSIG(*wait_status)));
}

/// As a shell would report it. perf exits with 0 when a signal has killed the command, which hides a crash.
int status_after(std::optional<int> wait_status) {
    if (!wait_status) return 0;
    return WIFEXITED(*wait_status) ? WEXITSTATUS(*wait_status) : 128 + WTERMSIG(*wait_status);
}

void blame_the_delay(std::vector<Table>& tables) {
    for (Table& table : tables) {
        for (Row& row : table.rows) {
            if (row.outcome == Outcome::not_counted) row.reason = "It was over before the delay of -D was.";
        }
    }
}

// The kernel drops the events of a process that gains privileges, and nothing reports that of a child. But
// the child's CPU time still reaches its parent. Much of an exit is never counted, so only a large loss
// shows.
void flag_if_dropped(std::vector<Table>& tables, Duration enabled, Duration used) {
    using namespace std::chrono_literals;
    if (tables.empty() || (enabled > Duration::zero() && used <= (2 * enabled) + 5ms)) return;
    for (Row& row : tables.back().rows) {
        if (!row.from_counters) continue;
        row.flags.insert("gap");
        row.margin.reset();
        if (row.metric) row.metric->flags.insert("gap");
        row.reason =
            "The kernel stopped counting for most of the command's time, as it does in a set-user-ID "
            "program; "
            "count that program as the user that it runs as.";
    }
}

/// The runs of one `perfcore stat`. Each has a connection of its own, whose end closes all of its events.
class Stat {
public:
    Stat(const DaemonOptions& where, const StatOptions& options) : daemon_(where), options_(options) {
        client::Client client(daemon_.socket());
        emulated_ = client.hello().emulated;
        subject_ = subject_asked_for(options, emulated_);
        selection_ = select_all(client, options, subject_ == Subject::cpus, emulated_);
        if (subject_ == Subject::command && only_uncore(selection_)) subject_ = Subject::cpus;
        if (subject_ != Subject::cpus && options.breakdown.by != Aggregation::global)
            throw UsageError("-A and --per-socket count CPUs, not tasks. Use them with -a or -C, and no -p.");
        if (subject_ == Subject::processes && (options.all_cpus || !options.cpus.empty()))
            fmt::print(stderr, "# -p overrides -a and -C.\n");
    }

    Ending run() {
        Ending ending;
        for (int left = options_.runs; !finished_;) {
            if (left > 0) finished_ = --left == 0;
            ending = run_once();
        }
        return ending;
    }

private:
    Ending run_once() {
        std::optional<Command> command;
        if (!options_.command.empty()) command.emplace(options_.command);
        std::vector<FileDescriptor> processes;
        const Target target = target_for(command, processes);

        auto counters = std::make_unique<Counters>(client::Client(daemon_.socket()), selection_, target,
                                                   options_.breakdown);
        StopCondition stop_condition(command, std::move(processes));
        std::optional<Meter> meter;
        if (!options_.delay) {
            meter.emplace(*counters, options_.interval, !target.from_exec);
            if (command) counters->note_late_start(meter->await_counters(stop_condition));
        }
        if (!printer_) printer_ = std::make_unique<Printer>(options_, counters->notes());
        if (command && !stop_condition.signal()) command->release();

        try {
            if (options_.delay) stop_condition.wait_for(*options_.delay);
            const bool too_late = options_.delay && stop_condition.over();
            if (!meter) {
                meter.emplace(*counters, options_.interval, !too_late);
                counters->note_late_start(meter->still_waiting());
            }
            auto tables = count(*meter, counters->client().fd(), stop_condition);
            if (too_late) blame_the_delay(tables);
            if (const auto& exit = stop_condition.exit(); exit && target.from_exec)
                flag_if_dropped(tables, meter->longest_enabled(),
                                target.inherit ? exit->since_exec : Duration{});
            // The command may go on, and others may be waiting for the counters.
            if (!stop_condition.over()) {
                meter.reset();
                counters.reset();
                if (options_.timeout) stop_condition.terminate_command();
                stop_condition.outwait_command();
            }
            finished_ = finished_ || stop_condition.last_run();
            report_fatal_signal(stop_condition.wait_status(), options_);
            print(std::move(tables), stop_condition);
        } catch (const std::runtime_error& error) {
            // The counts are lost, but that is no reason to kill the user's command or leave it behind.
            std::fprintf(stderr, "perfcore: %s\n", error.what());
            stop_condition.outwait_command();
            finished_ = true;
            return {.status = exit_failure};
        }
        stop_condition.outwait_command();
        return {status_after(stop_condition.wait_status()), stop_condition.signal()};
    }

    Target target_for(const std::optional<Command>& command, std::vector<FileDescriptor>& processes) const {
        Target target{.inherit = options_.inherit};
        if (subject_ == Subject::cpus) {
            target.cpus = options_.cpus;
            target.cpus_may_fall_back = true;
        } else if (subject_ == Subject::command && command) {
            target.tasks = {command->pid()};
            target.from_exec = !options_.delay;
        } else if (emulated_) {
            target.tasks = options_.pids;
        } else {
            for (const int pid : options_.pids) processes.push_back(watch_process(pid));
            target.tasks = threads_of(options_.pids);
            target.threads_may_end = true;
        }
        return target;
    }

    /// Prints intervals as they end, and returns the tables that are still to be printed.
    std::vector<Table> count(Meter& meter, int daemon, StopCondition& stop_condition) {
        if (options_.timeout) {
            stop_condition.wait_for(*options_.timeout);
            return meter.finish();
        }
        auto left = options_.interval_count ? static_cast<std::size_t>(*options_.interval_count) : SIZE_MAX;
        while (!stop_condition.over()) {
            const auto interval = meter.next_interval();
            if (interval) {
                print_interval(*interval);
                if (--left == 0) return {};
            }
            stop_condition.wait(daemon, interval ? 0 : meter.timeout_ms());
        }
        auto tables = meter.finish();
        tables.resize(std::min(tables.size(), left));
        return tables;
    }

    /// With -r, perf's intervals have the field for a deviation, though nothing is averaged.
    void print_interval(const Table& table) {
        printer_->print_interval(options_.runs > 1 ? averaged({&table, 1}) : table);
    }

    void print(std::vector<Table> tables, const StopCondition& stop_condition) {
        const std::string subject = subject_text(subject_, options_);
        if (options_.interval) {
            for (const Table& table : tables) print_interval(table);
        } else if (options_.runs <= 1) {
            const auto& exit = stop_condition.exit();
            printer_->print_total(
                tables.front(), subject,
                subject_ == Subject::command && exit ? std::optional(exit->times) : std::nullopt);
        } else {
            // A run that was cut short would drag the mean down.
            if (totals_.empty() || !stop_condition.last_run()) totals_.push_back(std::move(tables.front()));
            if (!finished_) return;
            printer_->print_total(averaged(totals_), fmt::format("{} ({} runs)", subject, totals_.size()),
                                  {});
        }
    }

    Daemon daemon_;
    const StatOptions& options_;
    bool emulated_ = false;
    Subject subject_ = Subject::cpus;
    std::vector<Selected> selection_;
    std::unique_ptr<Printer> printer_;  ///< made once the first run's events are open
    std::vector<Table> totals_;
    bool finished_ = false;  ///< no run follows this one
};

}  // namespace

Ending run(const DaemonOptions& where, const StatOptions& options) { return Stat(where, options).run(); }

}  // namespace perfcore::cli
