#include "tests/support/process.hpp"

#include <csignal>
#include <stdexcept>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace perfcore::testing {

std::string built(const std::string& program) { return PERFCORE_BIN_DIR "/" + program; }

std::string contents(const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

void wait_until(const std::function<bool()>& done, const std::string& what) {
    const auto give_up = std::chrono::steady_clock::now() + patience;
    while (!done()) {
        if (std::chrono::steady_clock::now() > give_up)
            throw std::runtime_error("gave up waiting for " + what);
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
}

Process::Process(Words words) {
    const auto out = folder_.write("out", "");
    const auto err = folder_.write("err", "");
    std::filesystem::create_directory(temporary());
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    pid_ = ::fork();
    if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (pid_ != 0) return;
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
    ::dup2(::open(out.c_str(), O_WRONLY | O_APPEND), STDOUT_FILENO);
    ::dup2(::open(err.c_str(), O_WRONLY | O_APPEND), STDERR_FILENO);
    ::closefrom(STDERR_FILENO + 1);
    ::setenv("TMPDIR", temporary().c_str(), 1);
    ::setenv("LC_ALL", "C", 1);
    ::execvp(arguments.front(), arguments.data());
    ::_exit(127);
}

Process::~Process() {
    if (status_) return;
    ::kill(-pid_, SIGKILL);
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
}

bool Process::has_ended() {
    if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }
    return status_.has_value();
}

void Process::await(const std::string& text) {
    const auto seen = [&] { return (out() + err()).find(text) != std::string::npos; };
    wait_until([&] { return seen() || has_ended(); }, "a program to print " + text);
    if (!seen())
        throw std::runtime_error(
            fmt::format("a program ended without printing {}: {}{}", text, out(), err()));
}

Finished Process::finish() {
    wait_until([&] { return has_ended(); }, "a program to end");
    return {*status_, out(), err()};
}

Finished Process::stop(int signal) {
    ::kill(pid_, signal);
    return finish();
}

}  // namespace perfcore::testing
