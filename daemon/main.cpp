#include <algorithm>
#include <cstdlib>
#include <span>

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include "backends/discovery/discovery.hpp"
#include "daemon/daemon.hpp"
#include "daemon/system/log.hpp"

namespace {

using perfcore::daemon::LogStyle;

LogStyle log_style(const perfcore::daemon::Options& options) {
    if (perfcore::daemon::stderr_is_journal()) return LogStyle::journal;
    if (options.sources.is_private) return LogStyle::comment;
    return options.check_only ? LogStyle::plain : LogStyle::timestamped;
}

void report_failure(const char* why) {
    if (perfcore::daemon::stderr_is_journal()) {
        perfcore::daemon::open_log(LogStyle::journal);
        spdlog::error("{}", why);
    } else {
        std::fprintf(stderr, "perfcored: %s\n", why);
    }
}

int run_command_line(int argc, char** argv) {
    constexpr int usage_error = 2;
    perfcore::daemon::Options options;
    std::vector<std::string> files;
    std::string machine;
    std::string socket;
    std::string clock = "real";

    CLI::App app("Shares a machine's performance counters among clients, with Linux's perf_event semantics.",
                 "perfcored");
    app.set_version_flag("--version", "perfcored " PERFCORE_VERSION);
    app.add_option("--config", files,
                   "Read this file or folder in place of /etc/perfcored; later ones override earlier ones")
        ->type_name("FILE")
        ->allow_extra_args(false);
    auto* socket_option = app.add_option("--socket", socket, "Listen here")->type_name("PATH");
    auto* emulate = app.add_option("--emulate", machine, "Run an emulated machine in place of this one")
                        ->type_name("MACHINE|FILE");
    app.add_option("--clock", clock, "With manual, time passes only at emulator.advance")
        ->check(CLI::IsMember({"real", "manual"}));
    auto* check = app.add_flag("--check", options.check_only,
                               "Validate the configuration, print each PMU's policy and exit");
    bool discover = false;
    auto* discovers = app.add_flag("--discover", discover,
                                   "Print configuration for the devices that this machine has, and exit")
                          ->excludes(emulate);
    auto* is_private = app.add_flag("--private", options.sources.is_private,
                                    "Serve one perfcore command or Python Emulator, which passes this itself")
                           ->needs(socket_option);
    app.add_flag("--quiet", options.quiet, "Log only errors");
    auto* qemu = app.add_flag("--qemu")
                     ->description("Last: run the QEMU command that follows, and give its guest the devices")
                     ->needs(emulate);
    app.add_flag("--takeover", options.takeover,
                 "Take over the clients of the daemon on that socket, which then exits")
        ->excludes(check, discovers, is_private, qemu);
    try {
        // What follows --qemu is QEMU's, however much of it looks like our options.
        const std::span words(argv, static_cast<std::size_t>(argc));
        auto command = std::ranges::find(words, std::string_view("--qemu"));
        if (command != words.end()) options.qemu.assign(++command, words.end());
        app.parse(static_cast<int>(command - words.begin()), argv);
        if (!qemu->empty() && options.qemu.empty())
            throw CLI::RequiresError("--qemu", "a command, such as qemu-system-x86_64 and its options");
        if (clock == "manual" && emulate->empty()) throw CLI::RequiresError("--clock manual", "--emulate");
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? EXIT_SUCCESS : usage_error;
    }

    if (discover) {
        std::fputs(perfcore::discovery::report_this_machine().c_str(), stdout);
        return EXIT_SUCCESS;
    }

    options.sources.files.assign(files.begin(), files.end());
    if (!emulate->empty()) options.sources.machine = machine;
    if (!socket_option->empty()) options.socket = socket;
    options.manual_clock = clock == "manual";

    perfcore::daemon::open_log(log_style(options));
    if (options.quiet) spdlog::set_level(spdlog::level::err);
    return perfcore::daemon::run(options);
}

}  // namespace

int main(int argc, char** argv) {
    int status = EXIT_FAILURE;
    try {
        status = run_command_line(argc, argv);
    } catch (const std::exception& error) {
        report_failure(error.what());
    }
    perfcore::daemon::drain_log();
    return status;
}
