#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include <sys/types.h>

#include "backends/host/kernel.hpp"
#include "base/file_descriptor.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::host {

/// The kernel's tracepoints, as `subsystem:event`. Modules add and remove them, so each is looked up when it
/// is asked for. The system's mounts are never changed.
class TracepointCatalog final : public events::Catalog {
public:
    TracepointCatalog(Kernel& kernel, std::filesystem::path sysfs)
        : kernel_(kernel), sysfs_(std::move(sysfs)) {}

    /// Names without terms. Empty if tracefs is out of reach.
    std::vector<events::Alias> aliases() const override;
    /// Refuses a name with a colon if tracefs is out of reach.
    std::optional<events::Alias> find(std::string_view name) const override;

    /// Opens tracefs now, for a daemon that is about to lose the right to. Gives the group whose members can
    /// go on looking up names, or nothing if tracefs is out of reach.
    std::optional<gid_t> open_for_group() const;

private:
    int events_folder() const;
    FileDescriptor open_events_folder() const;

    Kernel& kernel_;
    std::filesystem::path sysfs_;
    mutable std::mutex mutex_;       // The daemon lists names on a second thread.
    mutable FileDescriptor events_;  // kept from its first use, as only root may pass the top of tracefs
};

}  // namespace perfcore::host
