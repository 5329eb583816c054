#pragma once

#include <csignal>
#include <functional>
#include <span>

#include <poll.h>

#include "base/file_descriptor.hpp"
#include "base/process.hpp"

namespace perfcore::cli {

inline sigset_t signal_set(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    return set;
}

/// The signals that were blocked when this was first called. They stay so, for us and for a command.
const sigset_t& callers_signal_mask();

/// Ends the process as that signal would by default, so that a shell sees why.
void die_of(int signal);

/// poll(2), for which being cut short by a signal is no failure.
inline void wait_for_any(std::span<pollfd> watched, int timeout_ms, std::string_view doing = "wait") {
    if (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno != EINTR) checked(-1, doing);
}

/// From its construction on, the given signals arrive on a file descriptor and do not end the process at
/// once. A process must always give the same set.
///
/// A second SIGINT or SIGTERM does end it, after half a second, since it may be waiting for a daemon that
/// does not answer. Only a process that is taking its signals for a running command is spared.
class Interrupts {
public:
    struct Signal {
        int number = 0;
        bool from_terminal = false;  ///< and so sent to the command as well
    };

    explicit Interrupts(const sigset_t& wanted = signal_set({SIGINT, SIGTERM}));
    Interrupts(const Interrupts&) = delete;
    Interrupts& operator=(const Interrupts&) = delete;
    ~Interrupts();

    int fd() const;
    /// Whether there is one to take. `fd` shows that a moment later.
    bool has_come() const;
    Signal take() const;

    /// Says which command is given the signals. It counts as running until it exits.
    void set_command(pid_t pid) const;
    /// Another thread calls `clean_up` before it ends the process, unless this object has gone.
    void before_forced_exit(std::function<void()> clean_up) const;

private:
    struct Relay;
    Relay& relay_;
};

}  // namespace perfcore::cli
