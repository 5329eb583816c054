#pragma once

#include <filesystem>
#include <vector>

#include "base/file_descriptor.hpp"
#include "client/cli/exec/event_table.hpp"

namespace perfcore::cli::exec {

/// The socket that the preload library calls; client/preload/wire.hpp has the conversation.
class Broker {
public:
    Broker(const std::filesystem::path& socket, EventTable& events);

    /// Answers calls until `fd` is readable.
    void serve_until(int fd);

private:
    void answer(int caller);

    EventTable& events_;
    FileDescriptor listener_;
    std::vector<FileDescriptor> callers_;  ///< connected, and yet to send their requests
};

}  // namespace perfcore::cli::exec
