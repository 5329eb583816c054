#pragma once

#include <functional>
#include <utility>

namespace perfcore {

/// An interrupt line from a device to its driver. It is raised from the event loop, never from within a
/// register access.
class InterruptLine {
public:
    void connect(std::function<void()> handler) { handler_ = std::move(handler); }
    void raise() const {
        if (handler_) handler_();
    }

private:
    std::function<void()> handler_;
};

}  // namespace perfcore
