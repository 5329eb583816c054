#pragma once

// Runs real programs, each with a scratch folder of its own for its output and as its TMPDIR. Whatever goes
// wrong throws, which fails the test with the reason.

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "tests/support/scratch.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

inline Words split(const std::string& text, char separator) {
    Words words;
    std::istringstream stream(text + separator);
    for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
    return words;
}

inline Words lines_of(const std::string& text) {
    Words lines = split(text, '\n');
    if (lines.back().empty()) lines.pop_back();
    return lines;
}

/// The fields of each row of `-x ';'`.
inline std::vector<Words> rows_in(const std::string& text) {
    std::vector<Words> rows;
    for (const auto& line : split(text, '\n')) {
        if (!line.empty() && !line.starts_with('#')) rows.push_back(split(line, ';'));
    }
    return rows;
}

/// The path of one of our own programs.
std::string built(const std::string& program);
std::string contents(const std::filesystem::path& path);

/// How long a test waits for anything. It only keeps a failing test from hanging.
constexpr std::chrono::seconds patience{60};

/// For what another process does in its own time.
void wait_until(const std::function<bool()>& done, const std::string& what);

struct Finished {
    int status = 0;  ///< minus the signal, if one killed it
    std::string out;
    std::string err;

    std::string output() const { return out + err; }
};

/// A program that leads a process group, as a shell's foreground job does.
class Process {
public:
    explicit Process(Words words);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    int pid() const { return pid_; }
    std::filesystem::path temporary() const { return folder_.root() / "tmp"; }
    std::string out() const { return contents(folder_.root() / "out"); }
    std::string err() const { return contents(folder_.root() / "err"); }

    bool has_ended();
    /// Waits for the program to print this.
    void await(const std::string& text);
    Finished finish();
    /// Sends it a signal, and waits for its end.
    Finished stop(int signal);

private:
    Scratch folder_;
    int pid_ = 0;
    std::optional<int> status_;
};

inline Finished run(Words words) { return Process(std::move(words)).finish(); }

}  // namespace perfcore::testing
