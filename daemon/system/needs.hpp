#pragma once

#include <filesystem>
#include <optional>

#include "daemon/service/service.hpp"
#include "daemon/system/privileges.hpp"

namespace perfcore::daemon {

/// What the daemon may still need once its devices are open. It opens tracefs too, while it can.
/// `own_socket` is the one that it must remove at exit.
Privileges privileges_to_serve(const Service& service, const ConfigSources& sources, host::Kernel& kernel,
                               const std::optional<std::filesystem::path>& own_socket);

/// Tells the operator what to do if the kernel lets the daemon, as it is now, count nothing at all.
void warn_if_kernel_refuses(host::Kernel& kernel);

}  // namespace perfcore::daemon
