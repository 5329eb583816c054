#pragma once

#include "perfcore/messages.hpp"

namespace perfcore::daemon {

/// Where a session's notifications go.
class Outlet {
public:
    virtual ~Outlet() = default;

    /// Whether the client has so much left to read that nothing more should be sent unasked.
    virtual bool congested() = 0;
    virtual void notify(const proto::Reading& reading) = 0;
    virtual void notify(const proto::Sample& sample) = 0;
    virtual void notify(const proto::Lost& lost) = 0;
};

}  // namespace perfcore::daemon
