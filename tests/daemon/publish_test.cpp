// Shared pages as a client in another language meets them: descriptors, seals and the documented layout.

#include <cstring>

#include <fcntl.h>
#include <sys/socket.h>

#include "base/shared_mapping.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

std::string publish_line(const Handles& handles, bool with_id = true) {
    Json request{{"jsonrpc", "2.0"},
                 {"method", "publish"},
                 {"params", {{"handles", handles}, {"interval", 1'000'000}}}};
    if (with_id) request["id"] = 1;
    return request.dump() + '\n';
}

/// Reads one line a byte at a time, and returns the descriptors that came with it.
std::vector<FileDescriptor> descriptors_of_next_line(const Wire& wire) {
    std::vector<FileDescriptor> descriptors;
    for (char byte = 0; byte != '\n';) {
        std::array<int, 2> passed{};
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof passed)> control{};
        iovec room{&byte, 1};
        msghdr message{.msg_iov = &room,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
        ensure(::recvmsg(wire.fd(), &message, 0) == 1, "the daemon answers");
        if (const cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
            std::memcpy(passed.data(), CMSG_DATA(rights), sizeof passed);
            for (const int each : passed) descriptors.emplace_back(each);
        }
    }
    return descriptors;
}

std::vector<std::uint64_t> words_of(const FileDescriptor& page, std::size_t first, std::size_t count) {
    const SharedMapping mapping(page.get(), (first + count) * 8, SharedMapping::Access::read);
    REQUIRE(mapping);
    std::vector<std::uint64_t> words(count);
    std::memcpy(words.data(), mapping.data() + (first * 8), count * 8);
    return words;
}

std::ptrdiff_t open_descriptors(const TestDaemon& daemon) {
    return std::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", daemon.pid())), {});
}

}  // namespace

TEST_CASE("A page has the layout that the manual gives") {
    using Row = std::vector<std::uint64_t>;
    Connected rig({"generic"});
    rig.send(publish_line({rig.open("cpu-clock"), rig.open("cycles", {{"disabled", true}})}));
    const auto passed = descriptors_of_next_line(rig);
    REQUIRE(passed.size() == 2);
    const FileDescriptor& page = passed[0];
    CHECK(::lseek(page.get(), 0, SEEK_END) == 64 + (2 * 2 * 64));

    rig.advance(2ms);
    CHECK(words_of(page, 0, 8) == Row{1, 2, 3, 0, 0, 0, 0, 0});
    CHECK(words_of(page, 8, 8) == Row{1'000'000, 1, 0x302, 1'000'000, 1'000'000, 1'000'000, 1'000'000, 0});
    CHECK(words_of(page, 24, 8) == Row{2'000'000, 1, 0x302, 2'000'000, 2'000'000, 2'000'000, 2'000'000, 0});
    CHECK(words_of(page, 32, 8) == Row{2'000'000, 2, 0, 0, 0, 0, 0, 0});

    rig.call("unsubscribe", {{"subscription", 1}});
    rig.advance(2ms);
    CHECK(words_of(page, 0, 5) == Row{1, 2, 3, 0, 1});
}

TEST_CASE("A client can neither write nor resize a page or the lifeline") {
    Connected rig({"generic"});
    rig.send(publish_line({rig.open("cpu-clock")}));
    const auto passed = descriptors_of_next_line(rig);
    REQUIRE(passed.size() == 2);
    for (const FileDescriptor& file : passed) {
        const SharedMapping readable(file.get(), 4, SharedMapping::Access::read);
        REQUIRE(readable);
        CHECK(::mprotect(readable.data(), 4, PROT_READ | PROT_WRITE) != 0);
        CHECK_FALSE(SharedMapping(file.get(), 4, SharedMapping::Access::write));
        CHECK(::pwrite(file.get(), "x", 1, 0) < 0);
        CHECK(::ftruncate(file.get(), 0) != 0);
        CHECK(::ftruncate(file.get(), 1 << 20) != 0);
        CHECK(::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096) != 0);
    }
}

TEST_CASE("Each pipelined publish brings its own page, and the daemon keeps no descriptor for it") {
    Connected rig({"generic"});
    const Handle handle = rig.open("cpu-clock");
    rig.send(publish_line({handle}));
    descriptors_of_next_line(rig);
    rig.call("hello");
    const auto before = open_descriptors(rig);

    rig.send(publish_line({handle}) + publish_line({handle}, /*with_id=*/false) + publish_line({handle + 1}) +
             publish_line({handle, handle, handle}));
    CHECK(words_of(descriptors_of_next_line(rig).at(0), 1, 1).front() == 1);
    CHECK(descriptors_of_next_line(rig).empty());
    CHECK(words_of(descriptors_of_next_line(rig).at(0), 1, 1).front() == 3);
    rig.call("hello");
    CHECK(open_descriptors(rig) == before);
}

TEST_CASE("A client that publishes and never reads leaves at most one descriptor in the daemon") {
    const TestDaemon daemon({"generic"});
    Wire other = daemon.connect();
    Wire wire = daemon.connect();
    const Handle handle = wire.open("cpu-clock");
    const auto before = open_descriptors(daemon);
    std::string lines;
    for (int i = 0; i < 1000; ++i) lines += publish_line({handle});
    wire.send(lines);
    for (int i = 0; i < 100; ++i) {
        other.call("hello");
        REQUIRE(open_descriptors(daemon) <= before + 2);  // with the lifeline
    }
    for (int i = 1; i <= 1000; ++i) REQUIRE(wire.receive()["result"]["subscription"] == i);
}

TEST_CASE("When too many pages are left unread, a publish is refused and its connection lives on") {
    const TestDaemon daemon({.machine = "generic", .launcher = {"prlimit", "--nofile=64"}});
    Wire bystander = daemon.connect();
    const Json params{{"handles", {bystander.open("cpu-clock")}}, {"interval", 1'000'000}};
    {
        Wire hoarder = daemon.connect();
        const Handle handle = hoarder.open("cpu-clock");
        for (int i = 0; i < 40; ++i) hoarder.send(publish_line({handle}));
        wait_until([&] { return daemon.log().find("too many unread") != std::string::npos; }, "the log");

        CHECK(bystander.outcome("publish", params) == "ETOOMANYREFS");
        CHECK(bystander.outcome("unsubscribe", {{"subscription", 1}}) == "EBADF");
        const Json publish{{"jsonrpc", "2.0"}, {"id", "p"}, {"method", "publish"}, {"params", params}};
        bystander.send(Json{publish, publish}.dump() + '\n');
        const Json refusals = bystander.receive();
        REQUIRE(refusals.size() == 2);
        CHECK(refusals[1]["id"] == "p");
        CHECK(refusals[1]["error"]["data"]["errno"] == "ETOOMANYREFS");
    }
    wait_until([&] { return bystander.outcome("publish", params) == "ok"; }, "the descriptors to be freed");
}

}  // namespace perfcore::testing
