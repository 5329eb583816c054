#pragma once

#include <functional>
#include <memory>

namespace perfcore {

/// Lets code outside the daemon wait for a descriptor on the daemon's event loop.
class Poller {
public:
    /// Destroying it ends the waiting, even from within the action.
    class Watch {
    public:
        virtual ~Watch() = default;
    };

    virtual ~Poller() = default;

    /// Runs `action` whenever `fd` is readable or has hung up, so the action must drain it or end the watch.
    /// The caller keeps `fd` open for as long as the watch.
    virtual std::unique_ptr<Watch> watch(int fd, std::function<void()> action) = 0;
};

}  // namespace perfcore
