#pragma once

// Runs the real programs, each with a scratch folder of its own for its output and as its TMPDIR.

#include <chrono>
#include <csignal>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>

#include "client/cli/process.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace perfcore::testing {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

inline std::string built(const std::string& program) { return PERFCORE_BIN_DIR "/" + program; }

inline std::string contents(const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

inline Words split(const std::string& text, char separator) {
    Words words;
    std::istringstream stream(text + separator);
    for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
    return words;
}

/// The fields of each row of `-x ';'`.
inline std::vector<Words> rows_in(const std::string& text) {
    std::vector<Words> rows;
    for (const auto& line : split(text, '\n')) {
        if (!line.empty() && !line.starts_with('#')) rows.push_back(split(line, ';'));
    }
    return rows;
}

/// The limit only keeps a failing test from hanging.
template <typename Condition>
bool eventually(Condition holds) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!holds()) {
        if (std::chrono::steady_clock::now() > limit) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return true;
}

struct Finished {
    int status = 0;  ///< minus the signal, if one killed it
    std::string out;
    std::string err;
};

/// A program that leads a process group, as a shell's foreground job does.
class Process {
public:
    explicit Process(Words words) {
        const auto out = folder_.write("out", "");
        const auto err = folder_.write("err", "");
        std::filesystem::create_directory(temporary());
        pid_ = cli::checked(fork(), "fork");
        if (pid_ != 0) return;
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
        dup2(open(out.c_str(), O_WRONLY | O_APPEND), STDOUT_FILENO);
        dup2(open(err.c_str(), O_WRONLY | O_APPEND), STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        setenv("TMPDIR", temporary().c_str(), 1);
        setenv("LC_ALL", "C", 1);
        execvp(words.front().c_str(), cli::argument_vector(words).data());
        _exit(127);
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() {
        if (finished_) return;
        kill(-pid_, SIGKILL);
        kill(pid_, SIGKILL);
        cli::reap(pid_);
    }

    pid_t pid() const { return pid_; }
    std::filesystem::path temporary() const { return folder_.root() / "tmp"; }
    std::string out() const { return contents(folder_.root() / "out"); }
    std::string err() const { return contents(folder_.root() / "err"); }

    void await(const std::string& text) const {
        const bool seen = eventually([&] { return (out() + err()).find(text) != std::string::npos; });
        INFO("waiting for " << text << " in " << out() << err());
        REQUIRE(seen);
    }

    Finished finish() {
        int status = 0;
        finished_ = eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; });
        INFO(err());
        REQUIRE(finished_);
        return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), out(), err()};
    }

private:
    Scratch folder_;
    pid_t pid_ = 0;
    bool finished_ = false;
};

inline Finished run(Words words) { return Process(std::move(words)).finish(); }

/// A perfcored with this configuration, on a socket in a scratch folder.
class TestDaemon {
public:
    explicit TestDaemon(const Words& options, std::string_view config = "")
        : process_(Words{built("perfcored"), "--private", "--socket", socket(), "--config",
                         folder_.write("config.toml", config)} +
                   options) {
        process_.await("ready\n");
    }

    std::string socket() const { return folder_.root() / "sock"; }
    Words perfcore(const Words& arguments) const {
        return Words{built("perfcore"), "--socket", socket()} + arguments;
    }

    void crash() {
        kill(process_.pid(), SIGKILL);
        process_.finish();
    }

private:
    Scratch folder_;
    Process process_;
};

inline const Words thunderx2{"--emulate", "thunderx2"};
inline const Words manual_thunderx2 = thunderx2 + Words{"--clock", "manual"};
constexpr std::string_view rotate_freely = "[[policy]]\npmu = \"*\"\nmux = \"rotate\"\nwrite_limit = false\n";

}  // namespace perfcore::testing
