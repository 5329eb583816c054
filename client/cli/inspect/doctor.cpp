#include "client/cli/inspect/doctor.hpp"

#include <algorithm>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "base/process.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/inspect/describe.hpp"
#include "proto/json.hpp"

namespace perfcore::cli {
namespace {

/// Nothing if the process may not be looked into.
std::optional<std::size_t> perf_events_of(const std::filesystem::path& process) {
    std::size_t events = 0;
    std::error_code error;
    for (std::filesystem::directory_iterator fd(process / "fd", error), end; fd != end; fd.increment(error)) {
        if (std::filesystem::read_symlink(*fd, error) == "anon_inode:[perf_event]") ++events;
        if (error == std::errc::permission_denied) break;
    }
    return error == std::errc::permission_denied ? std::nullopt : std::optional(events);
}

// The daemon cannot do this: it has given up the right to list other users' descriptors.
void find_perf_users(int daemon, std::vector<proto::Finding>& findings) {
    const std::filesystem::path proc = "/proc";
    std::size_t hidden = 0;
    for (const std::string& pid : list_folder(proc)) {
        if (number_in<int>(pid).value_or(daemon) == daemon) continue;
        const auto events = perf_events_of(proc / pid);
        if (!events) ++hidden;
        if (events.value_or(0) == 0) continue;
        const std::string name = read_text(proc / pid / "comm").value_or("?");
        const bool is_daemon = name == "perfcored";
        findings.push_back(
            {.kind = "perf_user",
             .subject = pid,
             .problem = !is_daemon,
             .text = fmt::format("{} (process {}) holds {} of the kernel's perf events. {}", quote(name), pid,
                                 *events,
                                 is_daemon ? "It shares write limits with this daemon, but not counters."
                                           : "The kernel does not say on which PMUs; there it takes "
                                             "counters, and no limit holds its writes."),
             .remedy = "End it, or have it count through this daemon, as perf does under 'perfcore exec'."});
    }
    if (hidden == 0) return;
    findings.push_back(
        {.kind = "hidden_processes",
         .problem = false,
         .text = fmt::format("{} of the processes could not be checked for perf events.", hidden),
         .remedy =
             ::geteuid() != 0 ? "Run 'perfcore doctor' as root." : "The kernel hides them even from root."});
}

std::vector<proto::Finding> examine(const DaemonOptions& where) {
    std::vector<proto::Finding> findings;
    std::optional<int> daemon_pid;
    bool emulated = where.emulate.has_value();
    try {
        const Daemon daemon(where);
        client::Client client(daemon.socket());
        emulated = client.hello().emulated;
        proto::Status status = client.full_status();
        if (!status.findings)
            throw Refusal(ENOSYS, "It is of an earlier release, which cannot examine itself.");
        findings = std::move(*status.findings);
        daemon_pid = status.pid;
    } catch (const std::runtime_error& error) {
        findings.push_back(
            {.kind = "daemon", .text = "The daemon could not be asked.", .remedy = error.what()});
    }
    if (!emulated) find_perf_users(daemon_pid.value_or(0), findings);
    return findings;
}

}  // namespace

DoctorOptions parse_doctor(const Arguments& arguments) {
    CLI::App app("Says what stands between this machine and right counts, and what to do about it.",
                 "perfcore doctor");
    DoctorOptions options;
    app.add_flag("-j,--json", options.json, "Print the findings as JSON");
    refuse_extra(app, parse_options(app, arguments), 0);
    return options;
}

Ending run(const DaemonOptions& where, const DoctorOptions& options) {
    const std::vector<proto::Finding> findings = examine(where);
    const bool well = std::ranges::none_of(findings, &proto::Finding::problem);
    if (options.json) {
        fmt::print("{{\"findings\":{},\"ok\":{}}}\n", proto::json_of(findings), well);
    } else {
        fmt::print("{}{}", describe_findings(findings), well ? "All is well.\n" : "");
    }
    checked(std::fflush(stdout), "write the output");
    return {.status = well ? 0 : 1};
}

}  // namespace perfcore::cli
