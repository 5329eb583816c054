#include "daemon/takeover/dialogue.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/un.h>

#include <nlohmann/json.hpp>

#include "base/descriptor_passing.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "daemon/takeover/bundle.hpp"

namespace perfcore::daemon {
namespace {

// Clients wait meanwhile, and by default they and systemd's watchdog give up after 30 s.
constexpr std::chrono::milliseconds predecessors_patience = std::chrono::seconds{10};
constexpr std::chrono::milliseconds successors_patience = std::chrono::seconds{30};

struct Word {
    std::string text;
    FileDescriptor descriptor;
};

void say(const FileDescriptor& socket, std::string_view text, std::span<const int> descriptors = {}) {
    if (send_with_descriptors(socket.get(), text.data(), text.size(), descriptors, MSG_DONTWAIT) < 0)
        throw Refusal(errno, "The other daemon has gone.");
}

void await_word(const FileDescriptor& socket, std::chrono::milliseconds patience) {
    pollfd request{.fd = socket.get(), .events = POLLIN};
    int ready = 0;
    do {
        ready = ::poll(&request, 1, static_cast<int>(patience.count()));
    } while (ready < 0 && errno == EINTR);
    if (ready <= 0)
        throw Refusal(ETIMEDOUT, "The other daemon was silent for {}.", format_duration(patience));
}

Word hear(const FileDescriptor& socket, std::chrono::milliseconds patience) {
    await_word(socket, patience);
    Word word{std::string(4096, '\0')};
    iovec room{word.text.data(), word.text.size()};
    const ssize_t size =
        receive_with_descriptors(socket.get(), {&room, 1}, {&word.descriptor, 1}, MSG_DONTWAIT);
    if (size <= 0)
        throw Refusal(ECONNRESET, "The other daemon has gone, or has turned to another successor.");
    word.text.resize(static_cast<std::size_t>(size));
    return word;
}

/// Any other word is a sentence, which says why the other daemon has given up.
FileDescriptor expect(const FileDescriptor& socket, std::string_view text,
                      std::chrono::milliseconds patience) {
    Word word = hear(socket, patience);
    if (word.text != text) throw Refusal(ECANCELED, "The other daemon says: {}", word.text);
    return std::move(word.descriptor);
}

FileDescriptor connect_to_daemon(const std::filesystem::path& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.native().size() >= sizeof address.sun_path) return {};
    path.native().copy(address.sun_path, sizeof address.sun_path);
    FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
        return socket;
    if (errno == ENOENT || errno == ECONNREFUSED) return {};
    throw Refusal(errno, "Cannot connect to {}: {}.", quote(path.native()), errno_text(errno));
}

}  // namespace

Handover Handover::unpack(FileDescriptor bundle) {
    auto [text, descriptors] = unpack_bundle(std::move(bundle));
    State state = state_in(std::move(text));
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    if (constexpr std::size_t spare = 16; state.open_descriptors + spare > limit.rlim_cur) {
        throw Refusal(
            EMFILE,
            "The earlier daemon's clients need {} descriptors, and this one may have {}; raise its limit "
            "(ulimit -n, or LimitNOFILE= in its unit).",
            state.open_descriptors + spare, limit.rlim_cur);
    }
    return {std::move(state), std::move(descriptors)};
}

std::optional<Predecessor> Predecessor::call(const std::filesystem::path& socket) {
    const FileDescriptor connection = connect_to_daemon(socket);
    if (!connection) return std::nullopt;
    // A daemon that turns this user away has said why and hung up, so the send may fail.
    constexpr std::string_view request = R"({"jsonrpc":"2.0","id":1,"method":"takeover"})"
                                         "\n";
    send_with_descriptors(connection.get(), request.data(), request.size(), {});

    Word word = hear(connection, successors_patience);
    const Json answer = Json::parse(word.text, nullptr, false);
    if (answer.contains("error")) {
        if (answer["error"].value("code", 0) == static_cast<int>(RpcCode::no_method))
            throw Refusal(ENOSYS,
                          "The running daemon is of a release that cannot hand over; restart it instead.");
        throw Refusal(EACCES, "The running daemon refuses: {}", answer["error"].value("message", ""));
    }
    if (!answer.contains("result") || !word.descriptor)
        throw Refusal(EPROTO, "What listens on {} does not answer as perfcored does.",
                      quote(socket.native()));

    Predecessor predecessor;
    predecessor.origin_ = origin_in(answer["result"].dump());
    predecessor.socket_ = std::move(word.descriptor);
    predecessor.pid_ = Pid{Peer::of(predecessor.socket_.get()).pid};
    return predecessor;
}

Handover Predecessor::ask_for_state() const {
    say(socket_, "send");
    return Handover::unpack(expect(socket_, "state", successors_patience));
}

void Predecessor::take_over() const {
    say(socket_, "ready");
    expect(socket_, "yours", successors_patience);
    await_word(socket_, successors_patience);  // That is the end of the stream.
}

Successor::Successor(FileDescriptor socket, Poller& poller)
    : socket_(std::move(socket)), watch_(poller.watch(socket_.get(), [this] { has_spoken_ = true; })) {}

void Successor::hand_over(const std::function<FileDescriptor()>& pack,
                          const std::function<void()>& let_go) const {
    FileDescriptor bundle;
    try {
        expect(socket_, "send", {});
        bundle = pack();
        say(socket_, "state", std::array{bundle.get()});
        expect(socket_, "ready", predecessors_patience);
        let_go();
        say(socket_, "yours");
    } catch (const Refusal& refusal) {
        if (bundle) empty_bundle(bundle);
        const std::string_view why = refusal.what();
        send_with_descriptors(socket_.get(), why.data(), why.size(), {}, MSG_DONTWAIT);
        throw;
    }
}

FileDescriptor Successor::release() {
    watch_.reset();
    return std::move(socket_);
}

}  // namespace perfcore::daemon
