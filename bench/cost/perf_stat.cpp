// `perfcore stat` on the host backend, beside `perf stat`.

#include <csignal>

#include <fcntl.h>
#include <spawn.h>

#include <fmt/ranges.h>

#include "base/process.hpp"
#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

using testing::Words;
using testing::operator+;

/// Runs copies of a command at once, without their output, and returns the CPU time that they used.
Span run_quietly(Words command, std::size_t copies = 1) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    std::vector<pid_t> pids(copies);
    for (pid_t& pid : pids) {
        if (::posix_spawnp(&pid, command[0].c_str(), &actions, nullptr, argument_vector(command).data(),
                           environ) != 0)
            throw Refusal(ENOENT, "Cannot run {}.", command[0]);
    }
    ::posix_spawn_file_actions_destroy(&actions);

    Span used{};
    for (const pid_t pid : pids) {
        rusage usage{};
        if (reap(pid, &usage) != 0) throw Refusal(ECHILD, "'{}' failed.", fmt::join(command, " "));
        for (const timeval& time : {usage.ru_utime, usage.ru_stime})
            used += std::chrono::seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
    }
    return used;
}

std::function<Span()> wall_time_of(const Words& command) {
    return [command] { return time_of([&] { run_quietly(command); }); };
}

/// A process of sleeping threads.
class Sleepers {
public:
    explicit Sleepers(int threads) {
        auto [ours, theirs] = make_channel();
        pid_ = checked(::fork(), "start the threads");
        if (pid_ == 0) {
            ours = {};
            for (int started = 1; started < threads; ++started) std::thread(::pause).detach();
            char byte = 0;
            ::send(theirs.get(), &byte, 1, 0);
            ::_exit(static_cast<int>(::recv(theirs.get(), &byte, 1, 0)));
        }
        channel_ = std::move(ours);
        theirs = {};
        char ready = 0;
        ensure(::recv(channel_.get(), &ready, 1, 0) == 1, "the threads start");
    }
    Sleepers(const Sleepers&) = delete;
    Sleepers& operator=(const Sleepers&) = delete;
    ~Sleepers() {
        channel_ = {};
        reap(pid_);
    }

    pid_t pid() const { return pid_; }

private:
    pid_t pid_ = 0;
    FileDescriptor channel_;
};

/// No two are the same, so they do not share.
std::string fifty_events() {
    Words events;
    for (const char* modifiers : {"", ":u", ":k", ":uk", ":uh", ":kh"}) {
        for (const char* name : {"cpu-clock", "task-clock", "page-faults", "minor-faults", "major-faults",
                                 "cs", "migrations", "alignment-faults", "emulation-faults"})
            events.push_back(std::string(name) + modifiers);
    }
    events.resize(50);
    return fmt::to_string(fmt::join(events, ","));
}

}  // namespace

void measure_host_threads() {
    print_heading("Host: stat -p with four events on 2,400 threads, against perf stat");
    pin(0, Place::either);
    const Sleepers sleepers(2400);
    const testing::TestDaemon daemon({});
    const Words stat{
        "stat", "-p", std::to_string(sleepers.pid()), "-e", "task-clock,cs,migrations,page-faults", "--"};
    const Words ours = daemon.perfcore(stat);
    const Words perfs = Words{"perf"} + stat;
    const auto times =
        medians({wall_time_of(ours + Words{"true"}), wall_time_of(perfs + Words{"true"})}, 9, 1);
    print_ratio("time", times[0], times[1], at_most(1.5));

    const auto descriptors = [&](const Words& command, const std::string& more) {
        return std::stod(
            testing::run(command + Words{"sh", "-c", "find /proc/$PPID/fd " + more + " -type l | wc -l"})
                .out);
    };
    print_rates("descriptors", descriptors(ours, fmt::format("/proc/{}/fd", daemon.pid())),
                descriptors(perfs, ""), at_most(1.5));
}

void measure_host_stat() {
    print_heading("Host: the time of stat -- true, against perf stat");
    pin(0, Place::either);
    const testing::TestDaemon daemon({});
    const Words stat{"stat", "--", "true"};
    const Words with_own_daemon{testing::built("perfcore"), "--config",
                                daemon.folder().root() / "perfcored.toml"};
    const auto times = medians({wall_time_of(daemon.perfcore(stat)), wall_time_of(with_own_daemon + stat),
                                wall_time_of(Words{"perf"} + stat)},
                               60, 1);
    print_ratio("with a running daemon", times[0], times[2], at_most(1));
    print_ratio("with a private one", times[1], times[2], at_most(1.5));
}

void measure_host_intervals() {
    print_heading(
        "Host: the CPU time of stat -a -I 100 with 50 events for 5 s, with the daemon's, against perf stat");
    pin(0, Place::either);
    const testing::TestDaemon daemon({});
    const Words stat{"stat", "-a", "-I", "100", "-e", fifty_events(), "--", "sleep", "5"};
    const auto measure = [&](std::string_view name, std::size_t copies, Target target) {
        const auto ours = [&] {
            const Span before = cpu_time_of(daemon.pid());
            const Span clients = run_quietly(daemon.perfcore(stat), copies);
            return clients + cpu_time_of(daemon.pid()) - before;
        };
        const auto times = medians({ours, [&] { return run_quietly(Words{"perf"} + stat, copies); }}, 1, 1);
        print_ratio(name, times[0], times[1], target);
    };
    measure("one client", 1, at_most(1.5));
    measure("ten clients with the same events", 10, at_most(0.5));
}

}  // namespace perfcore::bench
