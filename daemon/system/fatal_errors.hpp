#pragma once

#include <functional>
#include <set>

#include "core/core.hpp"

namespace perfcore::daemon {

/// Catches the signals of a crash, and of abort(), which broken invariants and stray exceptions end in. Call
/// it on the loop's thread before any device is mapped, since a mapping passes SIGBUS on to this.
void catch_fatal_errors();

/// While it lives, a fatal error calls `last_resort` on the loop's thread, and then takes its usual course.
///
/// That runs in a signal handler, in a process whose memory may be damaged. So it can fail or hang, and the
/// process ends all the same: at another fault, or five seconds after it last called `still_working`.
class OnFatalError {
public:
    explicit OnFatalError(std::function<void()> last_resort);
    OnFatalError(const OnFatalError&) = delete;
    OnFatalError& operator=(const OnFatalError&) = delete;
    ~OnFatalError();

    static void still_working();

private:
    std::function<void()> last_resort_;
};

/// Stops what these devices count, or with null what any does, within the write limit and with no event loop.
/// The process must end afterwards.
void stop_devices_at_once(Core& core, const std::set<const PmuInstance*>* only = nullptr);

}  // namespace perfcore::daemon
