#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "base/units.hpp"

namespace perfcore {

/// An interrupt line from a device to its driver. It is raised from the event loop, never from within a
/// register access.
class InterruptLine {
public:
    void connect(std::function<void()> handler) { handler_ = std::move(handler); }
    void raise() const {
        if (handler_) handler_();
    }

    /// When an overflow last froze the device's counters, from a bus that can tell. The driver clears it
    /// when it lifts the freeze.
    std::optional<Time> frozen_at;

private:
    std::function<void()> handler_;
};

}  // namespace perfcore
