#include "client/cli/exec/child.hpp"

#include <spawn.h>
#include <sys/prctl.h>

#include "base/process.hpp"
#include "base/text.hpp"

namespace perfcore::cli::exec {
namespace {

// As in a shell.
constexpr int exit_cannot_run = 126;
constexpr int exit_not_found = 127;
constexpr int exit_signal_base = 128;

Ending ending_like(int wait_status) {
    if (WIFEXITED(wait_status)) return {WEXITSTATUS(wait_status)};
    prctl(PR_SET_DUMPABLE, 0);  // Our core dump would overwrite the command's.
    return {exit_signal_base + WTERMSIG(wait_status), WTERMSIG(wait_status)};
}

}  // namespace

Child::Child()
    : signals_(signal_set({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD})) {
    // A note that nobody reads must not keep us from cleaning up.
    const sigset_t broken_pipe = signal_set({SIGPIPE});
    sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);
}

std::optional<Ending> Child::start(Arguments words) {
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &callers_signal_mask());
    const int error = posix_spawnp(&pid_, words.front().c_str(), nullptr, &attributes,
                                   argument_vector(words).data(), environ);
    posix_spawnattr_destroy(&attributes);
    if (error == 0) {
        signals_.set_command(pid_);
        return std::nullopt;
    }

    fmt::print(stderr, "perfcore: Cannot run {}: {}.\n", quote(words.front()), errno_text(error));
    return Ending{error == ENOENT ? exit_not_found : exit_cannot_run};
}

std::optional<Ending> Child::take_signal() const {
    const auto [number, from_terminal] = signals_.take();
    if (number == SIGCHLD) {
        int status = 0;
        return waitpid(pid_, &status, WNOHANG) == pid_ ? std::optional(ending_like(status)) : std::nullopt;
    }
    const bool is_from_keyboard = from_terminal && (number == SIGINT || number == SIGQUIT);
    if (!is_from_keyboard) kill(pid_, number);  // The terminal sends its own to the command too.
    return std::nullopt;
}

}  // namespace perfcore::cli::exec
