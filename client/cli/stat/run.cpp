#include "client/cli/stat/run.hpp"

#include <csignal>
#include <cstring>

#include <poll.h>

#include <fmt/format.h>

#include "client/cli/process.hpp"
#include "client/cli/stat/meter.hpp"
#include "client/cli/stat/printer.hpp"
#include "client/cli/stat/workload.hpp"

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

/// Everything that can end the counting: the command, the watched processes and signals.
class Vigil {
public:
    Vigil(std::optional<Command>& command, std::vector<FileDescriptor> processes)
        : command_(command), processes_(std::move(processes)) {}

    bool over() const { return over_; }
    const std::optional<Command::Exit>& exit() const { return exit_; }
    std::optional<int> signal() const { return signal_; }

    /// Waits until one of them has news, `other` is readable, or the time is up.
    void wait(int other, int timeout_ms) {
        std::vector<pollfd> watched{{interrupts_.fd(), POLLIN}, {running() ? command_->fd() : -1, POLLIN}};
        // All must end, so it is enough to watch one at a time.
        watched.push_back({processes_.empty() ? -1 : processes_.back().get(), POLLIN});
        watched.push_back({other, POLLIN});
        if (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno != EINTR) checked(-1, "wait");

        if (watched[0].revents != 0) on_signal(interrupts_.take());
        if (watched[1].revents != 0) {
            exit_ = command_->collect();
            over_ = true;
        }
        if (watched[2].revents != 0) {
            processes_.pop_back();
            over_ = over_ || processes_.empty();
        }
    }

    void outwait_command() {
        while (running()) wait(-1, -1);
    }

private:
    bool running() const { return command_ && command_->running(); }

    /// As under perf, a command decides for itself how to end, and is counted until it has.
    void on_signal(Interrupts::Signal signal) {
        if (!running()) {
            signal_ = signal.number;
            over_ = true;
        } else if (!signal.from_terminal) {
            kill(command_->pid(), signal.number);
        }
    }

    std::optional<Command>& command_;
    std::vector<FileDescriptor> processes_;
    Interrupts interrupts_;
    std::optional<Command::Exit> exit_;
    std::optional<int> signal_;
    bool over_ = false;
};

void print_intervals_until_over(Meter& meter, int daemon, Vigil& vigil, Printer& printer) {
    while (!vigil.over()) {
        const auto interval = meter.next_interval();
        if (interval) printer.print_interval(*interval);
        vigil.wait(daemon, interval ? 0 : meter.timeout_ms());
    }
}

void report_fatal_signal(const std::optional<Command::Exit>& exit, const StatOptions& options) {
    if (!exit || !WIFSIGNALED(exit->wait_status)) return;
    const char* comment = options.json || options.separator || options.interval ? "# " : "";
    fmt::print(stderr, "{}{}: {}\n", comment, options.command.front(),
               strsignal(WTERMSIG(exit->wait_status)));
}

/// As a shell would report it. perf exits with 0 when a signal has killed the command, which hides a crash.
int status_after(const std::optional<Command::Exit>& exit) {
    if (!exit) return 0;
    return WIFEXITED(exit->wait_status) ? WEXITSTATUS(exit->wait_status) : 128 + WTERMSIG(exit->wait_status);
}

}  // namespace

Ending run_stat(client::Client client, const StatOptions& options) {
    const bool emulated = client.hello().emulated;
    Subject subject = subject_asked_for(options, emulated);
    auto selection = options.event_lists.empty()
                         ? select_default_events(client, subject == Subject::cpus, emulated)
                         : select_events(client, options.event_lists);
    if (subject == Subject::command && only_uncore(selection)) subject = Subject::cpus;
    if (subject == Subject::processes && (options.all_cpus || !options.cpus.empty())) {
        fmt::print(stderr, "# -p overrides -a and -C.\n");
    }

    std::optional<Command> command;
    if (!options.command.empty()) command.emplace(options.command);
    std::vector<FileDescriptor> processes;
    Target target{.inherit = options.inherit};
    if (subject == Subject::cpus) {
        target.cpus = options.cpus;
    } else if (subject == Subject::command) {
        target.tasks = {command->pid()};
        target.from_exec = true;
    } else if (emulated) {
        target.tasks = options.pids;
    } else {
        for (const int pid : options.pids) processes.push_back(watch_process(pid));
        target.tasks = threads_of(options.pids);
        target.threads_may_end = true;
    }

    Counters counters(std::move(client), std::move(selection), target);
    Printer printer(options, counters.notes());
    Vigil vigil(command, std::move(processes));
    Meter meter(counters, options.interval, !target.from_exec);
    if (command) command->release();

    try {
        print_intervals_until_over(meter, counters.client().fd(), vigil, printer);
        const auto tables = meter.finish();
        report_fatal_signal(vigil.exit(), options);
        if (options.interval) {
            for (const Table& table : tables) printer.print_interval(table);
        } else {
            const auto times =
                subject == Subject::command ? std::optional(vigil.exit()->times) : std::nullopt;
            printer.print_total(tables.front(), subject_text(subject, options), times);
        }
    } catch (const std::runtime_error& error) {
        // The counts are lost, but that is no reason to kill the user's command or leave it behind.
        std::fprintf(stderr, "perfcore: %s\n", error.what());
        vigil.outwait_command();
        return {.status = exit_failure};
    }
    vigil.outwait_command();
    return {status_after(vigil.exit()), vigil.signal()};
}

void die_of(int signal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace perfcore::cli
