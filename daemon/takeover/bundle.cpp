#include "daemon/takeover/bundle.hpp"

#include <algorithm>

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor_passing.hpp"
#include "base/process.hpp"
#include "base/shared_mapping.hpp"

namespace perfcore::daemon {
namespace {

// Each packet is this, with that many descriptors. A queue holds only so many packets, so its last may have
// another socket, in which the bundle goes on. The last of all has a file with the text.
struct Packet {
    enum class Kind : std::uint32_t { descriptors, next_socket, text };

    Kind kind{};
    std::uint32_t count = 0;
};

constexpr std::size_t packets_per_socket = 32;

[[noreturn]] void refuse_bundle(int code, std::string_view action) {
    throw Refusal(
        code,
        "Cannot {} the clients' descriptors: {}. Raise the daemon's limit (ulimit -n, or LimitNOFILE= "
        "in its unit).",
        action, errno_text(code));
}

void send_packet(const FileDescriptor& socket, Packet::Kind kind, std::span<const int> descriptors) {
    const Packet packet{kind, static_cast<std::uint32_t>(descriptors.size())};
    if (send_with_descriptors(socket.get(), &packet, sizeof packet, descriptors, MSG_DONTWAIT) < 0)
        refuse_bundle(errno, "pass on");
}

FileDescriptor file_with(std::string_view text) {
    FileDescriptor file(checked(::memfd_create("perfcored-state", MFD_CLOEXEC), "make a file for the state"));
    while (!text.empty()) {
        const int size =
            checked(static_cast<int>(::write(file.get(), text.data(), text.size())), "write the state");
        text.remove_prefix(static_cast<std::size_t>(size));
    }
    return file;
}

std::string text_in(const FileDescriptor& file) {
    struct stat status{};
    checked(::fstat(file.get(), &status), "read the state");
    const auto size = static_cast<std::size_t>(status.st_size);
    const SharedMapping mapping(file.get(), size, SharedMapping::Access::read);
    checked(mapping ? 0 : -1, "read the state");
    return {reinterpret_cast<const char*>(mapping.data()), size};
}

}  // namespace

std::array<FileDescriptor, 2> make_packet_pair() {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

FileDescriptor pack_bundle(std::string_view text, std::span<const int> descriptors) {
    auto [inlet, bundle] = make_packet_pair();
    for (std::size_t packets = 1; !descriptors.empty(); ++packets) {
        const auto some = descriptors.first(std::min(descriptors.size(), most_passed_descriptors));
        send_packet(inlet, Packet::Kind::descriptors, some);
        descriptors = descriptors.subspan(some.size());
        if (packets % packets_per_socket != 0) continue;
        auto [next_inlet, next] = make_packet_pair();
        send_packet(inlet, Packet::Kind::next_socket, std::array{next.get()});
        inlet = std::move(next_inlet);
    }
    send_packet(inlet, Packet::Kind::text, std::array{file_with(text).get()});
    return std::move(bundle);
}

Unpacked unpack_bundle(FileDescriptor bundle) {
    for (Unpacked unpacked;;) {
        Packet packet;
        iovec room{&packet, sizeof packet};
        std::array<FileDescriptor, most_passed_descriptors> passed;
        if (receive_with_descriptors(bundle.get(), {&room, 1}, passed, MSG_DONTWAIT) != sizeof packet)
            throw Refusal(EPROTO, "The earlier daemon's state is cut short.");
        const auto some = std::span(passed).first(std::clamp<std::size_t>(packet.count, 1, passed.size()));
        if (!some.back()) refuse_bundle(EMFILE, "receive");

        switch (packet.kind) {
            case Packet::Kind::descriptors:
                std::ranges::move(some, std::back_inserter(unpacked.descriptors.all));
                break;
            case Packet::Kind::next_socket: bundle = std::move(some.front()); break;
            case Packet::Kind::text: unpacked.text = text_in(some.front()); return unpacked;
        }
    }
}

// With no room for them, the kernel drops a packet's descriptors, and so any next socket with its queue.
void empty_bundle(const FileDescriptor& bundle) {
    for (Packet packet; ::recv(bundle.get(), &packet, sizeof packet, MSG_DONTWAIT) > 0;) continue;
}

}  // namespace perfcore::daemon
