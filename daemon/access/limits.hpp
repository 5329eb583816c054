#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/settings.hpp"

namespace perfcore::daemon {

/// Each page is a mapping, and by default Linux allows a process 65,530.
constexpr std::size_t most_pages_of_all_users = 32'768;

/// The `[limits]` table.
struct Limits {
    /// Takes the keys that `table` has.
    void read(const Setting& table);
    /// `[daemon]` has this key too.
    void read_queued_bytes(const Setting& table);

    /// By default it leaves room for several full queues.
    std::size_t buffered_bytes() const;

    // These apply to each message, subscription or connection.
    std::size_t max_line_bytes = std::size_t{1} << 20;
    std::size_t max_nesting = 32;
    Duration min_interval = std::chrono::milliseconds{1};
    std::size_t max_queued_bytes = std::size_t{4} << 20;

    // These apply to each user, over all of its connections.
    std::size_t max_connections = 2048;
    std::size_t max_events = 65'536;
    std::size_t max_subscriptions = 65'536;
    std::size_t max_subscribed_events = 262'144;
    std::size_t max_pages = 2048;
    std::optional<std::size_t> max_buffered_bytes;
};

/// Returns text like "1 MiB", or "1000 bytes" for a size that is not a whole number of them.
std::string format_bytes(std::size_t bytes);

}  // namespace perfcore::daemon
