#include "daemon/system/fatal_errors.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include <pthread.h>
#include <unistd.h>

#include "daemon/system/log.hpp"

namespace perfcore::daemon {
namespace {

constexpr std::array fatal_signals{SIGABRT, SIGSEGV, SIGBUS,  SIGFPE, SIGILL,
                                   SIGQUIT, SIGSYS,  SIGTRAP, SIGXCPU};

std::array<struct sigaction, fatal_signals.size()> earlier_actions;  // A sanitizer has some.
pthread_t loop_thread;
std::atomic<const std::function<void()>*> armed_last_resort = nullptr;

void on_fatal_signal(int number) {
    if (::pthread_equal(::pthread_self(), loop_thread) == 0) {
        ::pthread_kill(loop_thread, number);
        for (;;) ::pause();
    }
    for (std::size_t i = 0; i < fatal_signals.size(); ++i)
        ::sigaction(fatal_signals[i], &earlier_actions[i], nullptr);
    std::signal(SIGALRM, SIG_DFL);
    OnFatalError::still_working();
    if (const auto* last_resort = armed_last_resort.load()) (*last_resort)();
    drain_log();
    ::raise(number);
}

}  // namespace

void catch_fatal_errors() {
    static std::array<char, 1 << 18> stack;  // The error may be that the usual one has overflowed.
    const stack_t own_stack{.ss_sp = stack.data(), .ss_size = stack.size()};
    ::sigaltstack(&own_stack, nullptr);

    loop_thread = ::pthread_self();
    struct sigaction action{};
    action.sa_handler = on_fatal_signal;
    action.sa_flags = SA_ONSTACK;
    for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
        ::sigaction(fatal_signals[i], nullptr, &earlier_actions[i]);
        if (earlier_actions[i].sa_handler != SIG_IGN) ::sigaction(fatal_signals[i], &action, nullptr);
    }
}

OnFatalError::OnFatalError(std::function<void()> last_resort) : last_resort_(std::move(last_resort)) {
    armed_last_resort = &last_resort_;
}

OnFatalError::~OnFatalError() { armed_last_resort = nullptr; }

void OnFatalError::still_working() { ::alarm(5); }

void stop_devices_at_once(Core& core, const std::set<const PmuInstance*>* only) {
    core.abandon_events(only);
    while (!core.stop_leftovers(only)) {
        OnFatalError::still_working();
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
}

}  // namespace perfcore::daemon
