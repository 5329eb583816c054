#pragma once

#include <optional>

#include "client/cli/terminal/screen.hpp"

namespace perfcore::cli::top {

enum class Key { quit, up, down, page_up, page_down, home, end, holders, events, help, other };

/// The terminal on standard input and output, taken over for as long as this lives.
class Terminal {
public:
    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal() { restore(); }

    static void restore();

    /// The next key that has been pressed, without waiting. A resize is `other`.
    std::optional<Key> next_key();
    Size size() const;
    bool has_unicode() const;
    void draw(const Screen& lines);
};

}  // namespace perfcore::cli::top
