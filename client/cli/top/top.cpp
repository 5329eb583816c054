#include "client/cli/top/top.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <limits>

#include <unistd.h>

#include "base/descriptor_limit.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/terminal/terminal.hpp"
#include "client/cli/top/watch.hpp"

namespace perfcore::cli {
namespace top {
namespace {

/// A Watch that is started again whenever it fails. Only the first must work.
class Follower {
public:
    Follower(std::string socket, TopOptions options)
        : socket_(std::move(socket)), options_(std::move(options)) {
        connect();
    }

    const View& view() const { return watch_ ? watch_->view() : outage_; }
    int fd() { return watch_ ? watch_->fd() : -1; }

    /// Returns when it is next due.
    Time update(Time now) {
        if (!watch_ && now < retry_at_) return retry_at_;
        try {
            if (!watch_ || watch_->outdated()) connect();
            return watch_->update(now);
        } catch (const std::runtime_error& error) {
            watch_.reset();
            outage_.outage = error.what();
            retry_at_ = std::chrono::steady_clock::now() + Feed::reconnect_pause;
            return retry_at_;
        }
    }

private:
    void connect() { watch_.emplace(socket_, options_); }

    std::string socket_;
    TopOptions options_;
    std::optional<Watch> watch_;
    View outage_;
    Time retry_at_{};
};

void press(Key key, Viewport& viewport) {
    std::size_t& scroll = viewport.scroll;
    if (key == Key::up) scroll -= std::min<std::size_t>(scroll, 1);
    if (key == Key::down) ++scroll;
    if (key == Key::page_up) scroll -= std::min(scroll, viewport.page());
    if (key == Key::page_down) scroll += viewport.page();
    if (key == Key::home || key == Key::holders || key == Key::help) scroll = 0;
    if (key == Key::end) scroll = std::numeric_limits<int>::max();
    if (key == Key::events) viewport.terms = !viewport.terms;
    const auto toggle = [&](Viewport::Page page) {
        viewport.shown = viewport.shown == page ? Viewport::Page::rates : page;
    };
    if (key == Key::holders) toggle(Viewport::Page::holders);
    if (key == Key::help) toggle(Viewport::Page::help);
}

Ending show(Follower& follower) {
    // A resize interrupts poll, unless it comes just before.
    constexpr std::chrono::milliseconds longest_sleep{500};
    const Interrupts interrupts;
    Terminal terminal;
    interrupts.before_forced_exit(Terminal::restore);
    Viewport viewport{.unicode = terminal.has_unicode()};
    const auto draw = [&] {
        viewport.size = terminal.size();
        const Frame frame = lay_out(follower.view(), viewport);
        viewport.scroll = frame.scroll;
        terminal.draw(frame.screen);
    };

    for (;;) {
        const Time due = follower.update(std::chrono::steady_clock::now());
        draw();

        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(due - std::chrono::steady_clock::now());
        const auto timeout = static_cast<int>(std::clamp(left, {}, longest_sleep).count());
        std::array<pollfd, 3> watched{
            {{interrupts.fd(), POLLIN}, {STDIN_FILENO, POLLIN}, {follower.fd(), POLLIN}}};
        wait_for_any(watched, timeout);
        if (watched[0].revents != 0) return {.signal = interrupts.take().number};
        if ((watched[1].revents & ~POLLIN) != 0) return {.status = exit_failure};  // The terminal has gone.

        while (const auto key = terminal.next_key()) {
            if (key == Key::quit) return {};
            press(*key, viewport);
            draw();
        }
    }
}

}  // namespace
}  // namespace top

Ending run(const DaemonOptions& where, const TopOptions& options) {
    if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
        throw UsageError(
            "'perfcore top' needs a terminal for its input and output. For a pipe or a file, use "
            "'perfcore stat -I 1000'.");
    }
    const Daemon daemon(where);
    raise_descriptor_limit();  // Each cgroup takes one.
    top::Follower follower(daemon.socket(), options);
    return top::show(follower);
}

}  // namespace perfcore::cli
