#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "client/cli/common/interrupts.hpp"
#include "client/cli/stat/workload.hpp"

namespace perfcore::cli {

/// Everything that can end the counting: the command, the watched processes or threads, and signals.
class StopCondition {
public:
    StopCondition(std::optional<Command>& command, std::vector<FileDescriptor> processes,
                  std::vector<int> threads)
        : command_(command), processes_(std::move(processes)), threads_(std::move(threads)) {
        if (command) interrupts_.set_command(command->pid());
    }

    bool over() const { return over_; }
    /// After a signal or the end of the processes, there is to be no other run.
    bool last_run() const { return last_run_; }
    /// How the command ended, unless that was by `terminate_command`.
    std::optional<int> wait_status() const;
    const std::optional<Command::Exit>& exit() const { return exit_; }
    /// One that came when there was no command to take it.
    std::optional<int> signal() const { return signal_; }

    /// Every wait also calls `serve` when the descriptor that `fd` gives is readable.
    void also_serve(std::function<int()> fd, std::function<void()> serve) {
        service_ = {std::move(fd), std::move(serve)};
    }
    /// Waits until one of them has news, `other` is readable, or the time is up.
    void wait(int other, int timeout_ms);
    /// Waits this long, unless it is over sooner.
    void wait_for(std::chrono::milliseconds time);

    void terminate_command();
    void outwait_command();

private:
    bool running() const { return command_ && command_->running(); }
    void on_signal(Interrupts::Signal signal);

    std::optional<Command>& command_;
    std::vector<FileDescriptor> processes_;
    std::vector<int> threads_;
    std::pair<std::function<int()>, std::function<void()>> service_;
    Interrupts interrupts_;
    std::optional<Command::Exit> exit_;
    std::optional<int> signal_;
    bool over_ = false;
    bool last_run_ = false;
    bool terminated_ = false;
};

}  // namespace perfcore::cli
