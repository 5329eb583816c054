#pragma once

#include <csignal>
#include <span>

#include <poll.h>
#include <sys/signalfd.h>

#include "base/file_descriptor.hpp"
#include "base/process.hpp"

namespace perfcore::cli {

inline sigset_t signal_set(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    return set;
}

inline void unblock_all_signals() {
    const sigset_t none = signal_set({});
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

/// poll(2), for which being cut short by a signal is no failure.
inline void wait_for_any(std::span<pollfd> watched, int timeout_ms, std::string_view doing = "wait") {
    if (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno != EINTR) checked(-1, doing);
}

/// From its construction on, the given signals arrive on a file descriptor and do not end the process.
class Interrupts {
public:
    struct Signal {
        int number = 0;
        bool from_terminal = false;  ///< and so sent to the command as well
    };

    explicit Interrupts(const sigset_t& wanted = signal_set({SIGINT, SIGTERM})) {
        sigprocmask(SIG_BLOCK, &wanted, nullptr);
        signals_ = FileDescriptor(checked(signalfd(-1, &wanted, SFD_CLOEXEC), "watch for signals"));
    }

    int fd() const { return signals_.get(); }
    Signal take() const {
        signalfd_siginfo info{};
        checked(static_cast<int>(read(signals_.get(), &info, sizeof info)), "read a signal");
        return {static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
    }

private:
    FileDescriptor signals_;
};

}  // namespace perfcore::cli
