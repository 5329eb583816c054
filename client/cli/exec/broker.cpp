#include "client/cli/exec/broker.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/descriptor_passing.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/common/interrupts.hpp"

namespace perfcore::cli::exec {
namespace {

FileDescriptor listen_at(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.size() >= sizeof address.sun_path) {
        throw Refusal(ENAMETOOLONG, "{} is too long for a socket's path. Set TMPDIR to a shorter one.",
                      quote(path));
    }
    path.copy(address.sun_path, path.size());
    FileDescriptor listener(
        checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
    checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
            "bind " + quote(path));
    checked(listen(listener.get(), SOMAXCONN), "listen at " + quote(path));
    return listener;
}

int process_behind(int connection) {
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

}  // namespace

Broker::Broker(const std::filesystem::path& socket, EventTable& events)
    : events_(events), listener_(listen_at(socket)) {}

void Broker::serve_until(int fd) {
    enum : std::size_t { awaited, closed_events, listener, first_caller };
    for (;;) {
        std::vector<pollfd> watched{{fd, POLLIN}, {events_.fd(), POLLIN}, {listener_.get(), POLLIN}};
        for (const FileDescriptor& caller : callers_) watched.push_back({caller.get(), POLLIN});
        wait_for_any(watched, -1, "wait for the command");
        if (watched[awaited].revents != 0) return;
        if (watched[closed_events].revents != 0) events_.release_closed();
        for (std::size_t i = 0; i < callers_.size(); ++i) {
            if (watched[first_caller + i].revents != 0) answer(std::exchange(callers_[i], {}).get());
        }
        std::erase_if(callers_, [](const FileDescriptor& caller) { return !caller; });
        // An open needs two descriptors and keeps one, so one is always left for a call.
        if (watched[listener].revents != 0) {
            if (FileDescriptor caller{
                    accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)})
                callers_.push_back(std::move(caller));
        }
    }
}

void Broker::answer(int caller) {
    preload::Request request;
    iovec room{&request, sizeof request};
    FileDescriptor passed;
    if (receive_with_descriptors(caller, {&room, 1}, {&passed, 1}) != sizeof request) return;

    const auto [error, words, descriptor] = events_.serve(request, process_behind(caller), std::move(passed));
    std::string reply(reinterpret_cast<const char*>(&error), sizeof error);
    reply.append(reinterpret_cast<const char*>(words.data()), std::span(words).size_bytes());
    const int fd = descriptor.get();
    send_with_descriptors(caller, reply.data(), reply.size(), {&fd, descriptor ? 1U : 0U});
}

}  // namespace perfcore::cli::exec
