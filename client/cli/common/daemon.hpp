#pragma once

#include <optional>
#include <string>

#include <sys/types.h>

#include "base/file_descriptor.hpp"
#include "client/cli/common/command.hpp"
#include "client/cli/common/private_folder.hpp"

namespace perfcore::cli {

/// The daemon that one run of perfcore talks to: a running one, or a private one that ends with this object.
class Daemon {
public:
    explicit Daemon(const DaemonOptions& options);
    Daemon(const Daemon&) = delete;
    Daemon& operator=(const Daemon&) = delete;
    ~Daemon() { stop(); }

    const std::string& socket() const { return socket_; }
    bool is_private() const { return folder_.has_value(); }

private:
    void stop() noexcept;

    std::string socket_;
    std::optional<PrivateFolder> folder_;
    std::optional<pid_t> pid_;
    FileDescriptor output_;
};

}  // namespace perfcore::cli
