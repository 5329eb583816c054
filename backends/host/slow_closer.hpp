#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"

namespace perfcore::host {

/// Closes descriptors whose close blocks, on a thread of its own that touches nothing else.
///
/// Each lingers for a moment first. While the kernel retires one tracepoint it lets no other be opened, so a
/// client that opens and closes in a loop would otherwise stall the event loop all the same.
class SlowCloser {
public:
    /// An earlier descriptor with the same key is closed at once, which is quick while this one is open.
    void close_later(std::uint64_t key, FileDescriptor fd);

private:
    struct Lingering {
        FileDescriptor fd;
        Time until;
    };

    void work(const std::stop_token& stop);

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::map<std::uint64_t, Lingering> lingering_;
    std::jthread worker_;  // started on first use
};

}  // namespace perfcore::host
