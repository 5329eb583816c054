#pragma once

#include <cstddef>

#include "base/file_descriptor.hpp"
#include "base/shared_mapping.hpp"

namespace perfcore::daemon {

/// A memfd of zeros that can be written only through `mapping`, and that nobody can resize.
struct SealedMemory {
    /// Refuses if there is no descriptor or no memory for it.
    static SealedMemory make(const char* name, std::size_t bytes);

    FileDescriptor file;
    SharedMapping mapping;
};

/// Sealed memory in which the kernel sets `proto::daemon_died` when the thread that first asked for it ends,
/// however that comes about.
int lifeline();

}  // namespace perfcore::daemon
