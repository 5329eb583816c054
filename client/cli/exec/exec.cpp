#include "client/cli/exec/exec.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/ranges.h>

#include "base/descriptor_limit.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/common/private_folder.hpp"
#include "client/cli/exec/broker.hpp"
#include "client/cli/exec/child.hpp"
#include "client/cli/exec/sysfs_tree.hpp"

namespace perfcore::cli {
namespace exec {
namespace {

std::string variable_or(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::filesystem::path find_library(const PrivateFolder& folder) {
    const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
    auto library = prefix / "lib/perfcore/libperfcore-preload.so";
    if (access(library.c_str(), R_OK) != 0) {
        const int code = errno;
        throw Refusal(code, "Cannot read {}: {}. Install it with perfcore.", quote(library.native()),
                      errno_text(code));
    }
    if (library.native().find_first_of(" :") == std::string::npos) return library;

    auto link = folder / library.filename();  // LD_PRELOAD has no way to quote its separators.
    std::filesystem::create_symlink(library, link);
    return link;
}

// Ours goes last, since a sanitizer's runtime insists on being first.
void preload_too(const std::string& library) {
    const std::string users = variable_or("LD_PRELOAD", "");
    setenv("LD_PRELOAD", (users.empty() ? library : users + ':' + library).c_str(), 1);
}

// At Debian's perf_event_paranoid of 3, PAPI gives up without trying an open. At 2 it counts user mode.
void offer_direct_descriptors(const std::filesystem::path& paranoia) {
    if (read_number<int>(preload::paranoia_file) > 2) replace_file(paranoia, "2\n");
    setenv(preload::direct_variable, paranoia.c_str(), 1);
}

}  // namespace
}  // namespace exec

ExecOptions parse_exec(const Arguments& arguments) {
    CLI::App app("Runs COMMAND so that an unmodified perf in it lists and counts the daemon's PMUs.",
                 "perfcore exec");
    app.footer("perfcore exec [--] COMMAND [ARGUMENT]...");
    ExecOptions options{parse_options(app, arguments)};
    if (options.command.empty()) throw UsageError("Give a command, as in 'perfcore exec -- perf list pmu'.");
    return options;
}

Ending run(const DaemonOptions& where, const ExecOptions& options) {
    using namespace exec;
    const Daemon daemon(where);
    client::Client client(daemon.socket());
    Notes notes;
    const auto sysfs = std::filesystem::absolute(variable_or("SYSFS_PATH", "/sys"));
    const Offer offer = make_offer(client.list(), sysfs, notes);
    const auto limited_types = limited_kernel_types(offer);
    // A private daemon has no privilege that the command lacks.
    const bool may_give_descriptors =
        !daemon.is_private() && std::ranges::any_of(offer, &OfferedPmu::stands_for_kernels);
    if (!may_give_descriptors && limited_types.empty() &&
        std::ranges::all_of(offer, &OfferedPmu::stands_for_kernels)) {
        notes.say("This perfcored drives no PMU itself and limits none, so all events go to the kernel.");
    } else if (offer.front().pmu.emulated && !where.emulate) {
        notes.say("The PMUs of this perfcored are emulated.");
    }

    Child child;
    const PrivateFolder folder;
    child.signals().before_forced_exit([path = folder.path()] { PrivateFolder::remove(path); });
    build_sysfs_tree(folder / "sys", sysfs, offer);
    EventTable table(std::move(client), offer, notes, child.fd());
    Broker broker(folder / "sock", table);

    preload_too(find_library(folder));
    setenv("SYSFS_PATH", (folder / "sys").c_str(), 1);
    setenv(preload::socket_variable, (folder / "sock").c_str(), 1);
    setenv(preload::types_variable, fmt::format("{}", fmt::join(limited_types, " ")).c_str(), 1);
    unsetenv(preload::direct_variable);
    if (may_give_descriptors) offer_direct_descriptors(folder / "paranoia");
    setenv("PERFCORE_SOCKET", std::filesystem::absolute(daemon.socket()).c_str(), 1);

    std::optional<Ending> ending = child.start(options.command);
    raise_descriptor_limit();  // we hold one for each event, and perf raises only its own limit
    while (!ending) {
        broker.serve_until(child.fd());
        ending = child.take_signal();
    }
    if (ending->status != 0) notes.explain_failure();
    return *ending;
}

}  // namespace perfcore::cli
