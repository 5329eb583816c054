#include "client/cli/stat/stop_condition.hpp"

#include <csignal>

#include <sys/wait.h>

namespace perfcore::cli {

std::optional<int> StopCondition::wait_status() const {
    if (!exit_) return std::nullopt;
    const int status = exit_->wait_status;
    if (terminated_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) return std::nullopt;
    return status;
}

void StopCondition::wait(int other, int timeout_ms) {
    std::vector<pollfd> watched{{interrupts_.fd(), POLLIN}, {running() ? command_->fd() : -1, POLLIN}};
    // All must end, so it is enough to watch one at a time.
    watched.push_back({processes_.empty() ? -1 : processes_.back().get(), POLLIN});
    watched.push_back({other, POLLIN});
    watched.push_back({service_.first ? service_.first() : -1, POLLIN});
    // Before Linux 6.9 a thread has no pidfd.
    constexpr int thread_check_ms = 50;
    if (!threads_.empty() && (timeout_ms < 0 || timeout_ms > thread_check_ms)) timeout_ms = thread_check_ms;
    wait_for_any(watched, timeout_ms);

    if (watched[4].revents != 0) service_.second();
    while (!threads_.empty() && !is_running(threads_.back())) {
        threads_.pop_back();
        if (threads_.empty()) over_ = last_run_ = true;
    }
    // A command that Ctrl-C has killed must not pass for a whole run.
    if (watched[0].revents != 0 || (watched[1].revents != 0 && interrupts_.has_come()))
        on_signal(interrupts_.take());
    if (watched[1].revents != 0) {
        exit_ = command_->collect();
        over_ = true;
    }
    if (watched[2].revents != 0) {
        processes_.pop_back();
        if (processes_.empty()) over_ = last_run_ = true;
    }
}

void StopCondition::wait_for(std::chrono::milliseconds time) {
    const auto deadline = std::chrono::steady_clock::now() + time;
    while (!over_ && time.count() > 0) {
        wait(-1, static_cast<int>(time.count()));
        time = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    }
}

void StopCondition::terminate_command() {
    if (!running()) return;
    kill(command_->pid(), SIGTERM);
    terminated_ = true;
}

void StopCondition::outwait_command() {
    while (running()) wait(-1, -1);
}

// As under perf, a command decides for itself how to end, and is counted until it has.
void StopCondition::on_signal(Interrupts::Signal signal) {
    last_run_ = true;
    if (!running()) {
        signal_ = signal.number;
        over_ = true;
    } else if (!signal.from_terminal) {
        kill(command_->pid(), signal.number);
    }
}

}  // namespace perfcore::cli
