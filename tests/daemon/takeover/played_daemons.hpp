#pragma once

// These play one side of a takeover to a real daemon. They spell out the dialogue and the bundle of version 1
// themselves, so that the product cannot change either unnoticed.

#include <sys/mman.h>
#include <sys/un.h>

#include "base/descriptor_passing.hpp"
#include "daemon/takeover/bundle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

inline void say_word(int socket, std::string_view word, std::span<const int> descriptors = {}) {
    REQUIRE(send_with_descriptors(socket, word.data(), word.size(), descriptors) > 0);
}

/// Empty once the other side has gone.
inline std::string hear_word(int socket, FileDescriptor* passed = nullptr) {
    const timeval timeout{.tv_sec = patience.count()};
    ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    std::string word(4096, '\0');
    iovec room{word.data(), word.size()};
    const ssize_t size = receive_with_descriptors(socket, {&room, 1}, {passed, passed != nullptr ? 1U : 0U});
    return word.substr(0, static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
}

struct PlayedSuccessor {
    explicit PlayedSuccessor(const TestDaemon& running) {
        Wire wire = running.connect();
        wire.send(request_line("takeover"));
        hear_word(wire.fd(), &dialogue);
    }

    FileDescriptor ask_for_state() const {
        FileDescriptor bundle;
        say_word(dialogue.get(), "send");
        REQUIRE(hear_word(dialogue.get(), &bundle) == "state");
        return bundle;
    }

    FileDescriptor dialogue;
};

class PlayedPredecessor {
public:
    enum class Stage { greeting, state, yours };

    explicit PlayedPredecessor(const std::string& saved, Words options = {})
        : state(Json::parse(saved)), options_(std::move(options)) {
        state["origin"]["namespaces"] = std::filesystem::read_symlink("/proc/self/ns/pid").native() +
                                        std::filesystem::read_symlink("/proc/self/ns/time").native();
        sockaddr_un address{.sun_family = AF_UNIX};
        socket().copy(address.sun_path, sizeof address.sun_path - 1);
        REQUIRE(::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
        REQUIRE(::listen(listener.get(), 1) == 0);
    }

    std::string socket() const { return folder.root() / "sock"; }

    /// Starts the successor, and vanishes just before `dies_before` if that is given.
    Process& hand_over(std::optional<Stage> dies_before = std::nullopt) {
        successor_.emplace(Words{built("perfcored"), "--takeover", "--socket", socket(), "--config",
                                 folder.write("perfcored.toml", config)} +
                           options_);
        const FileDescriptor connection(::accept(listener.get(), nullptr, nullptr));
        CHECK(Json::parse(hear_word(connection.get()))["method"] == "takeover");
        if (dies_before == Stage::greeting) return *successor_;
        auto [ours, theirs] = daemon::make_packet_pair();
        say_word(connection.get(),
                 Json{{"jsonrpc", "2.0"}, {"id", 1}, {"result", state["origin"]}}.dump() + '\n',
                 std::array{theirs.get()});
        theirs = {};
        if (hear_word(ours.get()) != "send" || dies_before == Stage::state) return *successor_;
        say_word(ours.get(), "state", std::array{bundle().get()});
        if (hear_word(ours.get()) != "ready" || dies_before == Stage::yours) return *successor_;
        say_word(ours.get(), "yours");
        ours = {};
        successor_->await("Serving");
        return *successor_;
    }

    Scratch folder;
    Json state;
    std::string config;
    FileDescriptor listener{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    std::vector<int> descriptors;

private:
    FileDescriptor bundle() const {
        auto [inlet, outlet] = daemon::make_packet_pair();
        const auto send_packet = [fd = inlet.get()](std::uint32_t kind, std::span<const int> some) {
            const std::array packet{kind, static_cast<std::uint32_t>(some.size())};
            REQUIRE(send_with_descriptors(fd, packet.data(), sizeof packet, some) > 0);
        };
        const FileDescriptor file(::memfd_create("state", MFD_CLOEXEC));
        const std::string text = state.dump();
        REQUIRE(::write(file.get(), text.data(), text.size()) == std::ssize(text));
        send_packet(0, descriptors);
        send_packet(2, std::array{file.get()});
        return std::move(outlet);
    }

    Words options_;
    std::optional<Process> successor_;
};

}  // namespace perfcore::testing
