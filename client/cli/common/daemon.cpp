#include "client/cli/common/daemon.hpp"

#include <csignal>
#include <cstdlib>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>

#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/preload/wire.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {
namespace {

/// Why a private daemon is needed, if it is. A socket that refuses us is no reason: a second daemon would
/// get round the first one's policy.
std::optional<std::string> reason_for_private_daemon(const DaemonOptions& options,
                                                     const std::string& socket) {
    if (options.emulate) return fmt::format("on the emulated machine {}", quote(*options.emulate));
    if (!options.configs.empty()) return "with the given configuration";
    const char* chosen = std::getenv("PERFCORE_SOCKET");
    if (options.socket || (chosen != nullptr && *chosen != '\0')) return std::nullopt;
    if (access(socket.c_str(), F_OK) == 0 || errno != ENOENT) return std::nullopt;
    return fmt::format("because {} does not exist", socket);
}

[[noreturn]] void become_daemon(pid_t parent, int output, std::vector<std::string> words) {
    // In a session of its own, the daemon outlives Ctrl-C and can still give the final counts.
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(exit_failure);  // The parent died too early to cause that signal.

    const sigset_t none = signal_set({});
    sigprocmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGTERM, SIG_DFL);
    unsetenv(preload::types_variable);  // Under `perfcore exec` it must still reach the kernel itself.
    dup2(output, STDOUT_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    execv(words.front().c_str(), argument_vector(words).data());
    fmt::print(stderr, "perfcore: Cannot run {}: {}. Install it beside perfcore.\n", quote(words.front()),
               errno_text(errno));
    _exit(exit_failure);
}

bool says_ready(int output) {
    constexpr std::string_view ready = "ready\n";
    std::string heard(ready.size(), '\0');
    recv(output, heard.data(), heard.size(), MSG_WAITALL);
    return heard == ready;
}

}  // namespace

Daemon::Daemon(const DaemonOptions& options) : socket_(options.socket.value_or(client::default_socket())) {
    const auto reason = reason_for_private_daemon(options, socket_);
    if (!reason) return;
    if (!options.silent) fmt::print(stderr, "# Starting a private perfcored {}.\n", *reason);

    socket_ = folder_.emplace() / "sock";

    const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("perfcored");
    std::vector<std::string> words{program, "--private", "--socket", socket_};
    if (options.emulate) words.insert(words.end(), {"--emulate", *options.emulate});
    if (options.silent) words.emplace_back("--quiet");
    for (const auto& config : options.configs) words.insert(words.end(), {"--config", config});

    auto [ours, theirs] = make_channel();
    const pid_t parent = getpid();
    pid_ = checked(fork(), "start a private perfcored");
    if (pid_ == 0) become_daemon(parent, theirs.get(), words);
    theirs = {};
    output_ = std::move(ours);
    if (says_ready(output_.get())) return;
    stop();  // No destructor runs after a constructor has thrown.
    throw Refusal(ECHILD, "The private perfcored did not start; see above for why.");
}

void Daemon::stop() noexcept {
    if (!pid_) return;
    kill(*pid_, SIGTERM);
    reap(*pid_);
}

}  // namespace perfcore::cli
