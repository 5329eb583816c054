#pragma once

#include <optional>
#include <string_view>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "daemon/access/accounts.hpp"

namespace perfcore::daemon {

/// The descriptors that go with an answer: a direct descriptor, or the two of a shared page.
struct Enclosure {
    std::optional<std::int64_t> subscription;  ///< Only a page has this and a lifeline.
    FileDescriptor file;
    int lifeline = -1;
    Charge as_descriptor;
};

/// Where a session's notifications go.
class NotificationSink {
public:
    virtual ~NotificationSink() = default;

    /// Whether the client has so much left to read that nothing more should be sent unasked.
    virtual bool congested() = 0;
    /// `params` is JSON.
    virtual void notify(const char* method, std::string_view params) = 0;
    /// The same for a long one, which comes in parts. Only one at a time can be unfinished.
    virtual void notify_in_parts(const char* method, std::string_view part, bool is_last) = 0;
    /// Attaches descriptors to the answer to the request that is being handled.
    virtual void enclose(Enclosure enclosure) = 0;
    /// Asks for a turn, in which to push the readings that are due.
    virtual void wake() = 0;
    /// Ends the connection, telling the client why.
    virtual void dismiss(const Refusal& why) = 0;
};

}  // namespace perfcore::daemon
