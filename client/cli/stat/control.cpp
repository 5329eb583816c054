#include "client/cli/stat/control.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/interrupts.hpp"

namespace perfcore::cli {
namespace {

// A FIFO is opened for both directions, so that it neither waits for the other side nor ends with it.
FileDescriptor open_channel(std::string_view name, bool is_fifo) {
    FileDescriptor channel(is_fifo ? ::open(std::string(name).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)
                                   : ::fcntl(whole_number(name).value_or(-1), F_DUPFD_CLOEXEC, 0));
    if (!channel) throw UsageError("--control cannot use {}: {}.", quote(name), errno_text(errno));
    struct stat status{};
    if (is_fifo && (::fstat(channel.get(), &status) != 0 || !S_ISFIFO(status.st_mode)))
        throw UsageError("{} is no FIFO. Make it with mkfifo.", quote(name));
    return channel;
}

}  // namespace

Control::Control(const std::string& channels) {
    const bool is_fifo = channels.starts_with("fifo:");
    const auto names = split_at(',', std::string_view(channels).substr(channels.find(':') + 1));
    if ((!is_fifo && !channels.starts_with("fd:")) || names.size() > 2)
        throw UsageError("--control takes fd:N[,ACK] or fifo:FILE[,ACK], and not {}.", quote(channels));
    commands_ = open_channel(names[0], is_fifo);
    if (names.size() == 2) answers_ = open_channel(names[1], is_fifo);
}

void Control::serve(Counters& counters, bool report) {
    std::array<char, 4096> text{};
    const ssize_t size = ::read(commands_.get(), text.data(), text.size());
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) commands_ = {};
    // A command may end in a NUL, or where its writer does.
    for (const char c : size > 0 ? std::string_view(text.data(), static_cast<std::size_t>(size)) : "\n") {
        if (c == '\n' || c == '\0') {
            obey(trimmed(std::exchange(unfinished_, {})), counters, report);
        } else if (unfinished_.size() < text.size()) {
            unfinished_ += c;
        }
    }
}

void Control::obey(std::string_view line, Counters& counters, bool report) const {
    const auto say = [&](std::string_view text) {
        if (report) fmt::print(stderr, "{}\n", text);
    };
    const std::string_view verb = line.substr(0, line.find(' '));
    const std::string_view label = trimmed(line.substr(verb.size()));
    if (verb == "enable" || verb == "disable") {
        const client::Events events = label.empty() ? counters.leaders() : counters.events_labelled(label);
        verb == "enable" ? counters.client().enable(events) : counters.client().disable(events);
        if (label.empty()) say(fmt::format("Events {}d", verb));
        if (!label.empty())
            say(events.empty() ? fmt::format("failed: can't find {} event", quote(label))
                               : fmt::format("Event {} {}d", label, verb));
    } else if (verb == "evlist") {
        for (const Selected& selected : counters.selection()) say(selected.row.label);
    } else if (verb != "ping" && verb != "stop" &&
               verb != "snapshot") {  // perf stat ignores the last two too.
        if (!verb.empty()) say(fmt::format("# --control has no command {}.", quote(verb)));
        return;
    }
    if (!answers_) return;
    // perf sends the NUL too. Whoever has stopped listening has lost nothing by that.
    const sigset_t broken_pipe = signal_set({SIGPIPE});
    sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);
    std::ignore = ::write(answers_.get(), "ack\n", sizeof "ack\n");
}

}  // namespace perfcore::cli
