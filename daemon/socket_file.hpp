#pragma once

#include <filesystem>

#include "base/file_descriptor.hpp"

namespace perfcore::daemon {

/// A listening Unix socket and its name in the file system, which it removes again.
///
/// A lock beside it keeps a second daemon out, and shows that a socket which is there already is a dead
/// one's.
class SocketFile {
public:
    explicit SocketFile(std::filesystem::path path);
    /// Takes over another daemon's.
    SocketFile(std::filesystem::path path, FileDescriptor lock, FileDescriptor listener);
    SocketFile(const SocketFile&) = delete;
    SocketFile& operator=(const SocketFile&) = delete;
    ~SocketFile();

    FileDescriptor take_listener() { return std::move(listener_); }
    int lock_fd() const { return lock_.get(); }

private:
    void lock();
    void listen();

    std::filesystem::path path_;
    std::filesystem::path lock_path_;
    FileDescriptor lock_;
    FileDescriptor listener_;
};

}  // namespace perfcore::daemon
