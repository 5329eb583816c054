#pragma once

#include <chrono>
#include <span>
#include <string>

#include "base/file_descriptor.hpp"
#include "base/shared_mapping.hpp"
#include "proto/page.hpp"

namespace perfcore::client {

/// A mapped page, and the watch on whether its daemon still keeps it.
class PageReader {
public:
    struct Request {
        std::string parameters;
        proto::Nanoseconds interval;
    };

    /// `passed` is what came with the answer to `publish`.
    PageReader(std::span<const FileDescriptor, 2> passed, std::string socket_path,
               std::chrono::milliseconds patience, Request request);

    const Request& request() const { return request_; }
    std::size_t size() const { return view_.events(); }
    /// Throws unless the page has these counts, and is still being written.
    const proto::PageView& view_of(std::size_t first, std::size_t counts) const;

private:
    bool daemon_died() const;
    [[noreturn]] void refuse(std::size_t first, std::size_t counts) const;

    Request request_;
    std::string socket_path_;
    std::chrono::milliseconds patience_;
    SharedMapping page_;
    SharedMapping lifeline_;
    proto::PageView view_;
    /// Patience, plus how far our clock is ahead of the daemon's, as it can be in a time namespace.
    proto::Nanoseconds grace_{};
};

}  // namespace perfcore::client
