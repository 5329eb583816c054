#include "client/cli/common/interrupts.hpp"

#include <mutex>
#include <optional>
#include <thread>

#include <sys/signalfd.h>
#include <sys/wait.h>

namespace perfcore::cli {

/// A thread that passes signals on, and so sees them however the others are blocked. Like the signal mask, it
/// lasts as long as the process, which may still have to wait for a private daemon.
struct Interrupts::Relay {
    static Relay& of_process(sigset_t wanted) {
        for (int number = 1; number < SIGRTMIN; ++number) {
            if (number != SIGCHLD && sigismember(&callers_signal_mask(), number) == 1)
                sigdelset(&wanted, number);
        }
        sigprocmask(SIG_BLOCK, &wanted, nullptr);
        static Relay& relay = *new Relay(wanted);
        return relay;
    }

    explicit Relay(const sigset_t& wanted)
        : signals(checked(signalfd(-1, &wanted, SFD_CLOEXEC), "watch for signals")) {
        std::thread([this] { work(); }).detach();
    }

    void work() {
        using namespace std::chrono_literals;
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, nullptr);
        std::optional<Time> first_request;
        std::optional<std::pair<Time, int>> forced_exit;
        for (;;) {
            if (pollfd news{signals.get(), POLLIN}; poll(&news, 1, forced_exit ? 5 : -1) > 0) {
                const int number = pass_one_on();
                const Time now = Time::clock::now();
                if (number != SIGINT && number != SIGTERM) continue;
                if (!first_request) first_request = now;
                // timeout(1) sends its signal twice at once.
                if (now - *first_request > 20ms && !forced_exit) forced_exit = {now + 500ms, number};
            } else if (forced_exit && serves_command()) {
                forced_exit.reset();
            } else if (forced_exit && Time::clock::now() >= forced_exit->first) {
                force_exit(forced_exit->second);
            }
        }
    }

    int pass_one_on() {
        const std::scoped_lock lock(mutex);
        signalfd_siginfo info{};
        if (read(signals.get(), &info, sizeof info) <= 0) return 0;
        const Signal signal{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
        send(channel[0].get(), &signal, sizeof signal, MSG_DONTWAIT);
        return signal.number;
    }

    bool serves_command() {
        const std::scoped_lock lock(mutex);
        pollfd untaken{channel[1].get(), POLLIN};
        siginfo_t exited{};
        return command != 0 && poll(&untaken, 1, 0) == 0 &&
               waitid(P_PID, static_cast<id_t>(command), &exited, WEXITED | WNOHANG | WNOWAIT) == 0 &&
               exited.si_pid == 0;
    }

    void force_exit(int number) {
        const std::scoped_lock lock(mutex);
        if (clean_up) clean_up();
        die_of(number);
    }

    FileDescriptor signals;
    std::array<FileDescriptor, 2> channel = make_channel();
    std::mutex mutex;
    pid_t command = 0;
    std::function<void()> clean_up;
};

Interrupts::Interrupts(const sigset_t& wanted) : relay_(Relay::of_process(wanted)) {}

Interrupts::~Interrupts() {
    set_command(0);
    before_forced_exit(nullptr);
}

int Interrupts::fd() const { return relay_.channel[1].get(); }

bool Interrupts::has_come() const {
    const std::scoped_lock lock(relay_.mutex);
    std::array<pollfd, 2> either{{{relay_.signals.get(), POLLIN}, {fd(), POLLIN}}};
    return poll(either.data(), either.size(), 0) > 0;
}

Interrupts::Signal Interrupts::take() const {
    Signal signal;
    checked(static_cast<int>(read(fd(), &signal, sizeof signal)), "read a signal");
    return signal;
}

void Interrupts::set_command(pid_t pid) const {
    const std::scoped_lock lock(relay_.mutex);
    relay_.command = pid;
}

void Interrupts::before_forced_exit(std::function<void()> clean_up) const {
    const std::scoped_lock lock(relay_.mutex);
    relay_.clean_up = std::move(clean_up);
}

const sigset_t& callers_signal_mask() {
    static const sigset_t mask = [] {
        sigset_t blocked;
        sigprocmask(SIG_BLOCK, nullptr, &blocked);
        return blocked;
    }();
    return mask;
}

void die_of(int signal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    const sigset_t only = signal_set({signal});
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
}

}  // namespace perfcore::cli
