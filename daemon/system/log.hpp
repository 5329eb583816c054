#pragma once

#include <memory>

#include "base/clock.hpp"

namespace perfcore::daemon {

enum class LogStyle {
    timestamped,
    plain,
    comment,  ///< for a private daemon, which shares its command's stderr, where # begins a comment
    journal,  ///< with a priority in front; the journal adds the time and the name
};

bool stderr_is_journal();

/// Sends spdlog's messages to stderr, each as one line of bounded length, whatever text it holds.
void open_log(LogStyle style);
/// From now on no message waits for stderr. This takes a thread, which must not start with privileges.
void log_in_background();
/// Waits for the messages to be written, for a second at most.
void drain_log();

/// While it lives, a flood of messages is cut short, and the log says how many are missing.
///
/// Each level has its own allowance, so that chatter cannot crowd out an error.
class LogLimit {
public:
    static constexpr unsigned burst = 100;
    static constexpr std::chrono::seconds period{10};

    explicit LogLimit(Clock& clock);
    LogLimit(const LogLimit&) = delete;
    LogLimit& operator=(const LogLimit&) = delete;
    ~LogLimit();

private:
    class Gate;
    std::shared_ptr<Gate> gate_;
};

}  // namespace perfcore::daemon
