#include "client/cli/exec/broker.hpp"

#include <array>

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
    std::vector<FileDescriptor> passed;
    if (receive_with_descriptors(caller, {&request, sizeof request}, 0, passed) != sizeof request) return;
    passed.resize(1);  // only an open passes a descriptor

    auto [error, words] = events_.serve(request, process_behind(caller), std::move(passed.front()));
    std::array<iovec, 2> parts{
        {{&error, sizeof error}, {words.data(), words.size() * sizeof(std::uint64_t)}}};
    const msghdr reply{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    sendmsg(caller, &reply, MSG_NOSIGNAL);
}

}  // namespace perfcore::cli::exec
