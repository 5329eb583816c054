#pragma once

// The file descriptors that go with a saved state, which names each by its position.

#include <cstdint>
#include <vector>

#include "base/file_descriptor.hpp"

namespace perfcore {

enum class SavedDescriptor : std::uint32_t {};

/// They stay their owners', who may yet have to go on with them.
struct LentDescriptors {
    SavedDescriptor add(int fd) {
        all.push_back(fd);
        return static_cast<SavedDescriptor>(all.size() - 1);
    }

    std::vector<int> all;
};

/// Those that nobody takes are closed with it.
struct ReceivedDescriptors {
    FileDescriptor take(SavedDescriptor saved) { return std::move(all.at(static_cast<std::size_t>(saved))); }

    std::vector<FileDescriptor> all;
};

}  // namespace perfcore
