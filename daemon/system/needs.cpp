#include "daemon/system/needs.hpp"

#include <algorithm>

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <spdlog/spdlog.h>

#include "backends/host/tracepoints.hpp"
#include "base/error.hpp"

namespace perfcore::daemon {
namespace {

bool kernel_accepts(host::Kernel& kernel, host::OpenRequest target) {
    target.type = PERF_TYPE_SOFTWARE;
    target.config[0] = PERF_COUNT_SW_DUMMY;
    target.disabled = true;
    const int fd = kernel.open(target, -1);
    if (fd >= 0) kernel.close(fd);
    return fd >= 0;
}

bool can_reload(const ConfigSources& sources) {
    // A pipe has been read, and opening it again would wait for a writer.
    const auto is_pipe = [](const std::filesystem::path& path) {
        std::error_code unreachable;
        return std::filesystem::is_fifo(path, unreachable);
    };
    if (std::ranges::any_of(sources.files, is_pipe)) return true;
    try {
        load_configuration(sources);
        return true;
    } catch (const Refusal&) {
        return false;
    }
}

std::string paranoia_text(host::Kernel& kernel) {
    const auto level = kernel.paranoia();
    return level ? std::to_string(*level) : "unknown";
}

void add_host_needs(const Hardware& hardware, host::Kernel& kernel, Privileges& privileges) {
    const host::OpenRequest whole_cpu{.cpu = format_as(hardware.machine().cpus().front())};
    privileges.needs.push_back({CAP_PERFMON});
    privileges.needs.push_back(
        {CAP_SYS_ADMIN, [&kernel, whole_cpu] { return kernel_accepts(kernel, whole_cpu); },
         fmt::format("Keeping CAP_SYS_ADMIN, as CAP_PERFMON is not enough for this kernel while "
                     "kernel.perf_event_paranoid is {}. To do without it, set that to 2 and restart.",
                     paranoia_text(kernel))});
    // Access checks read the namespaces of other users' clients and tasks from /proc.
    privileges.needs.push_back({CAP_SYS_PTRACE});

    const events::Catalog& tracepoints = hardware.find("tracepoint").pmu->catalog();
    privileges.extra_group = dynamic_cast<const host::TracepointCatalog&>(tracepoints).open_for_group();
}

}  // namespace

Privileges privileges_to_serve(const Service& service, const ConfigSources& sources, host::Kernel& kernel,
                               const std::optional<std::filesystem::path>& own_socket) {
    Privileges privileges;
    if (const auto& name = service.settings().user) privileges.user = user_to_run_as(*name);
    if (service.hardware().emulated() == nullptr) add_host_needs(service.hardware(), kernel, privileges);

    privileges.needs.push_back({CAP_DAC_READ_SEARCH, [&sources] { return can_reload(sources); },
                                "Keeping CAP_DAC_READ_SEARCH, as a reload could not read the configuration "
                                "otherwise. To do without it, let the daemon's user read those files."});

    // Root, which can write the system's files as their owner, gains nothing by this. Any other user would,
    // and leaves the socket for the next start to take over.
    if (own_socket && !privileges.user && ::geteuid() == 0) {
        privileges.needs.push_back(
            {CAP_DAC_OVERRIDE, [folder = std::filesystem::absolute(*own_socket).parent_path()] {
                 return ::faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) == 0;
             }});
    }
    return privileges;
}

void warn_if_kernel_refuses(host::Kernel& kernel) {
    host::OpenRequest least{.pid = 0};
    least.exclude.kernel = true;
    if (kernel_accepts(kernel, least)) return;
    spdlog::warn(
        "The kernel lets this daemon count none of the host's events, and kernel.perf_event_paranoid is {}. "
        "Start it as root, or set that to 2 and give it CAP_PERFMON. A container must allow perf_event_open.",
        paranoia_text(kernel));
}

}  // namespace perfcore::daemon
