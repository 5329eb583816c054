#pragma once

#include <csignal>

#include <sys/signalfd.h>

#include "base/file_descriptor.hpp"
#include "base/process.hpp"

namespace perfcore::cli {

/// From its construction on, SIGINT and SIGTERM arrive on a file descriptor and do not end the process.
class Interrupts {
public:
    struct Signal {
        int number = 0;
        bool from_terminal = false;  ///< and so sent to the command as well
    };

    Interrupts() {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, SIGINT);
        sigaddset(&wanted, SIGTERM);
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
