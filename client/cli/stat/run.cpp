#include "client/cli/stat/run.hpp"

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <memory>

#include <sys/wait.h>

#include <fmt/ranges.h>

#include "client/cli/common/daemon.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/stat/control.hpp"
#include "client/cli/stat/events.hpp"
#include "client/cli/stat/meter.hpp"
#include "client/cli/stat/printer.hpp"
#include "client/cli/stat/repeat.hpp"
#include "client/cli/stat/stop_condition.hpp"

namespace perfcore::cli {
namespace {

enum class Subject { command, processes, threads, all_threads, cpus };

/// An emulated machine knows no real process, so there a command only sets how long to count.
Subject subject_asked_for(const StatOptions& options, bool emulated) {
    if (!options.pids.empty()) return Subject::processes;
    if (!options.tids.empty()) return Subject::threads;
    const bool cpus = options.all_cpus || !options.cpus.empty() || options.command.empty() || emulated;
    if (options.breakdown.by != Aggregation::thread) return cpus ? Subject::cpus : Subject::command;
    if (cpus && options.cpus.empty() && !emulated) return Subject::all_threads;
    throw UsageError("--per-thread needs -p or -t, or on a real machine -a.");
}

void check_subject(Subject subject, const StatOptions& options) {
    const Aggregation by = options.breakdown.by;
    if (subject != Subject::cpus && by != Aggregation::global && by != Aggregation::thread) {
        throw UsageError(
            "-A and --per-socket, -core, -die and -node count CPUs, not tasks. Use them with -a or -C, and "
            "no -p.");
    }
    if (subject != Subject::cpus && options.has_cgroups())
        throw UsageError("A cgroup is counted on CPUs. Use it with -a or -C, and no -p, -t or --per-thread.");
    const bool names_tasks = subject == Subject::processes || subject == Subject::threads;
    if (names_tasks && (options.all_cpus || !options.cpus.empty()) && options.notes)
        fmt::print(stderr, "# -{} overrides -a and -C.\n", subject == Subject::threads ? 't' : 'p');
}

std::string subject_text(Subject subject, const StatOptions& options) {
    if (subject == Subject::command) return fmt::format("'{}'", fmt::join(options.command, " "));
    if (subject == Subject::processes) return fmt::format("process id '{}'", fmt::join(options.pids, ","));
    if (subject == Subject::threads) return fmt::format("thread id '{}'", fmt::join(options.tids, ","));
    if (options.all_cpus || options.cpus.empty()) return "'system wide'";
    return fmt::format("'CPU(s) {}'", options.cpus_as_typed);
}

/// For --pre and --post. Returns whether it succeeded.
bool run_hook(const std::optional<std::string>& script) {
    if (!script) return true;
    Command shell({"/bin/sh", "-c", *script});
    shell.release();
    return shell.collect().wait_status == 0;
}

void add_cpu_times(Table& table, const CpuTimes& times) {
    for (Row& row : table.rows) {
        if (row.cgroup) continue;  // The command need not have run there.
        if (row.tool == ToolEvent::user_time) set_time(row, times.user);
        if (row.tool == ToolEvent::system_time) set_time(row, times.system);
    }
}

DaemonOptions for_stat(DaemonOptions where, const StatOptions& options) {
    where.silent = !options.notes;
    return where;
}

void report_fatal_signal(std::optional<int> wait_status, const StatOptions& options) {
    if (!wait_status || !WIFSIGNALED(*wait_status) || !options.notes) return;
    const char* comment = options.json || options.separator || options.interval ? "# " : "";
    fmt::print(stderr, "{}{}: {}\n", comment, options.command.front(), strsignal(WTERMSIG(*wait_status)));
}

/// As a shell would report it. perf exits with 0 when a signal has killed the command, which hides a crash.
int status_after(std::optional<int> wait_status) {
    if (!wait_status) return 0;
    return WIFEXITED(*wait_status) ? WEXITSTATUS(*wait_status) : 128 + WTERMSIG(*wait_status);
}

void blame_the_delay(std::vector<Table>& tables, const char* reason) {
    for (Table& table : tables) {
        for (Row& row : table.rows) {
            if (row.outcome == Outcome::not_counted && row.from_counters && row.lacking &&
                row.lacking->state == proto::State::off && row.enabled == Duration::zero())
                row.reason = reason;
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
    Stat(const DaemonOptions& where, const StatOptions& options)
        : control_(options.control ? std::optional(Control(*options.control)) : std::nullopt),
          printer_(options.output_fd ? std::make_unique<Printer>(options) : nullptr),
          daemon_(for_stat(where, options)),
          options_(options) {
        client::Client client(daemon_.socket());
        emulated_ = client.hello().emulated;
        subject_ = subject_asked_for(options, emulated_);
        selection_ = select_for_stat(client, options, subject_ == Subject::cpus, emulated_);
        if (subject_ == Subject::command && only_uncore(selection_)) subject_ = Subject::cpus;
        check_subject(subject_, options);

        const Aggregation by = options.breakdown.by;
        const bool has_percore =
            std::ranges::any_of(selection_, [](const Selected& each) { return each.row.percore; });
        if (by != Aggregation::core && by != Aggregation::die && by != Aggregation::node && !has_percore)
            return;
        for (const proto::CpuPlace& place : client.cpus()) topology_[place.cpu] = place;
    }

    Ending run() {
        Ending ending;
        for (int left = options_.runs; !finished_;) {
            if (left > 0) finished_ = --left == 0;
            if (!run_hook(options_.before))
                throw Refusal(ECHILD, "The command of --pre failed, so nothing more was run.");
            if (options_.sync) ::sync();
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
        StopCondition stop_condition(command, std::move(processes),
                                     emulated_ ? std::vector<int>{} : options_.tids);
        if (control_) {
            stop_condition.also_serve([&] { return counters ? control_->fd() : -1; },
                                      [&] { control_->serve(*counters, options_.notes); });
        }
        std::optional<Meter> meter;
        if (!options_.delay) {
            meter.emplace(*counters, options_.interval, !target.from_exec && !options_.start_disabled);
            if (command) counters->note_late_start(meter->await_counters(stop_condition));
        }
        if (!printer_) printer_ = std::make_unique<Printer>(options_);
        printer_->add_notes(counters->notes());
        if (options_.start_disabled && options_.notes) fmt::print(stderr, "Events disabled\n");
        if (command && !stop_condition.signal()) command->release();

        try {
            if (options_.delay) stop_condition.wait_for(*options_.delay);
            const bool too_late = options_.delay && stop_condition.over();
            if (!meter) {
                meter.emplace(*counters, options_.interval, !too_late);
                counters->note_late_start(meter->still_waiting());
            }
            auto tables = count(*meter, counters->client().fd(), stop_condition);
            if (options_.interval && options_.summary) tables.push_back(meter->total());
            if (too_late) blame_the_delay(tables, "It was over before the delay of -D was.");
            if (options_.start_disabled)
                blame_the_delay(tables, "It was not enabled through --control in this time.");
            if (const auto& exit = stop_condition.exit(); exit && target.from_exec && !control_)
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
            if (!run_hook(options_.after) && options_.notes)
                fmt::print(stderr, "# The command of --post failed.\n");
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
        Target target{.inherit = options_.inherit, .topology = topology_};
        if (subject_ == Subject::cpus) {
            target.cpus = options_.cpus;
            target.cpus_may_fall_back = true;
        } else if (subject_ == Subject::command && command) {
            target.tasks = {command->pid()};
            target.from_exec = !options_.delay && !options_.start_disabled;
        } else if (emulated_) {
            target.tasks = subject_ == Subject::threads ? options_.tids : options_.pids;
        } else {
            require_our_procfs();
            for (const int pid : options_.pids) processes.push_back(watch_process(pid));
            target.tasks = subject_ == Subject::threads     ? options_.tids
                           : subject_ == Subject::processes ? threads_of(options_.pids)
                                                            : threads_of_all_processes();
            target.threads_may_end = subject_ != Subject::threads;
        }
        if (options_.breakdown.by != Aggregation::thread) return target;
        for (const int task : target.tasks) target.comms[task] = emulated_ ? "task" : comm_of(task);
        if (command && subject_ == Subject::all_threads)  // Until its exec it has our name.
            target.comms[command->pid()] =
                std::filesystem::path(options_.command.front()).filename().string().substr(0, 15);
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
            auto interval = meter.next_interval();
            if (interval) {
                print_interval(std::move(*interval));
                if (--left == 0) break;
            }
            stop_condition.wait(daemon, interval ? 0 : meter.timeout_ms());
        }
        if (left == 0 && !options_.summary) return {};
        auto tables = meter.finish();
        tables.resize(std::min(tables.size(), left));
        return tables;
    }

    /// With -r, perf's intervals have the field for a deviation, though nothing is averaged.
    void print_interval(Table table) {
        printer_->print_interval(options_.runs > 1 ? averaged({&table, 1}) : std::move(table));
    }

    /// A table with no timestamp is the total, and comes last.
    void print(std::vector<Table> tables, const StopCondition& stop_condition) {
        for (const Table& table : tables) {
            if (table.timestamp) print_interval(table);
        }
        if (tables.empty() || tables.back().timestamp) return;

        const std::string subject = subject_text(subject_, options_);
        const auto& exit = stop_condition.exit();
        if (exit) add_cpu_times(tables.back(), exit->times);
        if (options_.runs <= 1) {
            printer_->print_total(
                std::move(tables.back()), subject,
                subject_ == Subject::command && exit ? std::optional(exit->times) : std::nullopt);
            return;
        }
        // A run that was cut short would drag the mean down.
        if (totals_.empty() || !stop_condition.last_run()) totals_.push_back(std::move(tables.back()));
        if (finished_)
            printer_->print_total(averaged(totals_), fmt::format("{} ({} runs)", subject, totals_.size()),
                                  {});
    }

    // These take their descriptors first, or one of our own could pass for the caller's.
    std::optional<Control> control_;
    std::unique_ptr<Printer> printer_;  ///< For a file it is made once the first run's events are open.
    Daemon daemon_;
    const StatOptions& options_;
    bool emulated_ = false;
    Subject subject_ = Subject::cpus;
    std::vector<Selected> selection_;
    std::map<int, proto::CpuPlace> topology_;
    std::vector<Table> totals_;
    bool finished_ = false;  ///< no run follows this one
};

}  // namespace

Ending run(const DaemonOptions& where, const StatOptions& options) { return Stat(where, options).run(); }

}  // namespace perfcore::cli
