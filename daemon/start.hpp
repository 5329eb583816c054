#pragma once

#include <filesystem>
#include <optional>

#include "daemon/options.hpp"
#include "daemon/takeover/dialogue.hpp"

namespace perfcore::daemon {

/// What a daemon has before it opens any device: from its files, from systemd, and from an earlier daemon.
struct Start {
    /// Refuses if the daemon cannot start. A running daemon then serves on, and clients that were left with
    /// systemd are disconnected.
    static Start gather(const Options& options);

    /// As RealBuses wants it.
    std::optional<Pid> predecessors_pid() const;

    Configuration configuration;
    Origin origin;
    std::filesystem::path socket;
    FileDescriptor activated;                ///< systemd's listener
    std::optional<Predecessor> predecessor;  ///< who has yet to be asked for its `handover`
    std::optional<Handover> handover;
};

}  // namespace perfcore::daemon
