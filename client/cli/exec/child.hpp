#pragma once

#include <csignal>
#include <optional>

#include <sys/types.h>

#include "client/cli/common/command.hpp"
#include "client/cli/common/interrupts.hpp"

namespace perfcore::cli::exec {

/// The command. From this object's construction on, the signals that would end perfcore are the command's.
class Child {
public:
    Child();

    /// Returns how to end if the command cannot be run.
    std::optional<Ending> start(Arguments words);

    const Interrupts& signals() const { return signals_; }
    /// Readable when there is a signal to take.
    int fd() const { return signals_.fd(); }
    /// Passes a signal on, or returns how the command ended.
    std::optional<Ending> take_signal() const;

private:
    Interrupts signals_;
    pid_t pid_ = 0;
};

}  // namespace perfcore::cli::exec
