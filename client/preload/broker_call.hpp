#pragma once

#include <cstddef>

#include "base/file_descriptor.hpp"
#include "client/preload/wire.hpp"

namespace perfcore::preload {

struct Answer {
    int error = 0;  ///< This is an errno, or not_an_event.
    std::size_t size = 0;
    FileDescriptor descriptor;
};

/// Sends a request, with a descriptor unless that is -1, and takes up to `request.room` bytes into `result`.
/// It allocates nothing and takes no lock, so it is safe in any thread, after a fork and in a signal handler.
Answer call_broker(const Request& request, void* result, int descriptor = -1);

}  // namespace perfcore::preload
