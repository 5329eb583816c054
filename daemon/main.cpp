#include <cstdlib>

#include <CLI/CLI.hpp>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "backends/discovery/discovery.hpp"
#include "daemon/daemon.hpp"

namespace {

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
    app.add_flag("--check", options.check_only,
                 "Validate the configuration, print each PMU's policy and exit");
    bool discover = false;
    app.add_flag("--discover", discover,
                 "Print configuration for the devices that this machine has, and exit")
        ->excludes(emulate);
    app.add_flag("--private", options.sources.is_private,
                 "Serve one perfcore command, which passes this itself")
        ->needs(socket_option);
    try {
        app.parse(argc, argv);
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

    // A private daemon shares its command's stderr, where lines that begin with # are comments.
    spdlog::set_default_logger(spdlog::stderr_logger_st("perfcored"));
    if (options.sources.is_private) {
        spdlog::set_pattern("# %n: %l: %v");
    } else {
        spdlog::set_pattern(options.check_only ? "%n: %l: %v" : "%Y-%m-%d %T.%e %n: %l: %v");
    }
    perfcore::daemon::run(options);
    return EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return run_command_line(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "perfcored: %s\n", error.what());
        return EXIT_FAILURE;
    }
}
