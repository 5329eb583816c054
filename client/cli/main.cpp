#include <csignal>
#include <cstdio>
#include <exception>

#include "base/process.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/inspect/describe.hpp"
#include "client/cli/options.hpp"
#include "client/cli/stat/run.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {
namespace {

Ending print_result(std::string_view text) {
    fmt::print("{}", text);
    checked(std::fflush(stdout), "write the output");
    return {};
}

Ending run(const DaemonOptions& /*unused*/, const Help& help) { return print_result(help.text); }

Ending run(const DaemonOptions& where, const ListOptions& options) {
    const Daemon daemon(where);
    client::Client client(daemon.socket());
    if (options.json)
        return print_result(
            list_as_json(metrics::Catalog(options.metric_files), client, options.pattern, options.metrics));
    return print_result(
        options.metrics ? describe_metrics(metrics::Catalog(options.metric_files), client, options.pattern)
                        : describe_pmus(client.list(), options.pattern));
}

Ending run(const DaemonOptions& where, const StatusOptions& options) {
    const Daemon daemon(where);
    client::Client client(daemon.socket());
    if (options.json) return print_result(client.call("status") + '\n');
    const proto::Status status = client.full_status();
    const std::string findings = status.findings ? describe_findings(*status.findings) : "";
    return print_result(describe_status(status.pmus) + (findings.empty() ? "" : '\n' + findings));
}

}  // namespace
}  // namespace perfcore::cli

int main(int argc, char** argv) {
    using namespace perfcore::cli;
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the command's exit status would be lost.
    try {
        const Invocation invocation = parse_command_line({argv + 1, argv + argc});
        const Ending ending = std::visit([&](const auto& options) { return run(invocation.daemon, options); },
                                         invocation.action);
        if (ending.signal) die_of(*ending.signal);
        return ending.status;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "perfcore: %s\n", error.what());
        return dynamic_cast<const UsageError*>(&error) != nullptr ? exit_bad_usage : exit_failure;
    }
}
