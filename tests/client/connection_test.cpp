// The library against a scripted server, for what a healthy daemon never does.

#include <thread>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file_descriptor.hpp"
#include "perfcore/client.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/error_of.hpp"
#include "tests/support/message_trees.hpp"
#include "tests/support/scratch.hpp"

namespace perfcore::client {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::error_of;
using testing::has_text;

/// Serves one connection, and reads no request until the answer to the last has been taken.
class ScriptedServer {
public:
    /// Gives the text to send for a request, or nothing to hang up.
    using Script = std::function<std::optional<std::string>(const json& request)>;

    explicit ScriptedServer(Script script, std::string turn_away = "")
        : listener_(socket(AF_UNIX, SOCK_STREAM, 0)) {
        sockaddr_un address{.sun_family = AF_UNIX};
        path().copy(address.sun_path, sizeof address.sun_path - 1);
        REQUIRE(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
        REQUIRE(listen(listener_.get(), 1) == 0);
        thread_ = std::jthread([this, script = std::move(script), turn_away = std::move(turn_away)] {
            const FileDescriptor peer(accept(listener_.get(), nullptr, nullptr));
            if (turn_away.empty()) return serve(peer.get(), script);
            send(peer.get(), turn_away.data(), turn_away.size(), MSG_NOSIGNAL);
        });
    }

    std::string path() const { return scratch_.root() / "sock"; }

private:
    static void serve(int peer, const Script& script) {
        std::string line;
        for (char c = 0; recv(peer, &c, 1, 0) == 1;) {
            line += c;
            if (c != '\n') continue;
            const auto answer = script(json::parse(std::exchange(line, {})));
            if (!answer) return;
            send(peer, answer->data(), answer->size(), MSG_NOSIGNAL);
        }
    }

    testing::Scratch scratch_;
    FileDescriptor listener_;
    std::jthread thread_;
};

/// One result that suits `hello`, `open` and the calls that return nothing.
std::string agreeable(const json& request, const std::string& version = "1") {
    const json result{{"protocol", 1},
                      {"version", version},
                      {"instance", "i"},
                      {"emulated", false},
                      {"handle", request["id"]}};
    return json{{"id", request["id"]}, {"result", result}}.dump() + '\n';
}

ScriptedServer::Script answering_list_with(const std::optional<std::string>& text) {
    return [text](const json& request) { return request["method"] == "list" ? text : agreeable(request); };
}

TEST_CASE("a socket that cannot be reached is named") {
    const testing::Scratch scratch;
    CHECK_THAT(error_of([&] { const Client client(scratch.root() / "none"); }),
               has_text("ENOENT: Cannot connect") && has_text("Start perfcored"));
    CHECK_THAT(error_of([&] { const Client client(scratch.write("file", "")); }), has_text("ECONNREFUSED"));
    CHECK_THAT(error_of([&] { const Client client(scratch.root() / std::string(200, 'x')); }),
               has_text("ENAMETOOLONG"));
}

TEST_CASE("a daemon that turns us away is heard") {
    const ScriptedServer server({}, R"({"id":null,"error":{"message":"Not you.","data":{"errno":"EACCES"}}})"
                                    "\n");
    CHECK(error_of([&] { const Client client(server.path()); }) == "EACCES: Not you.");
}

TEST_CASE("a daemon that dies, stalls or babbles gives an error that lasts") {
    const auto [answer, error] = GENERATE(table<std::optional<std::string>, std::string>({
        {std::nullopt, "ECONNRESET"},
        {"", "ETIMEDOUT"},
        {"nonsense\n", "EPROTO"},
        {"{\"id\":99,\"result\":{}}\n", "EPROTO"},
        {"{\"id\":3,\"result\":{\"pmus\":[1]}}\n", "EPROTO"},
    }));
    const ScriptedServer server(answering_list_with(answer));
    Client client(server.path(), error == "ETIMEDOUT" ? 2s : 60s);
    const Event event = client.open({.event = "e"});
    CHECK_THAT(error_of([&] { client.list(); }), has_text(error));
    CHECK_THAT(error_of([&] { event.enable(); }), has_text(error));
    CHECK_THAT(error_of([&] { client.next_notification(std::chrono::milliseconds::max()); }),
               has_text(error));
}

TEST_CASE("a pipeline far larger than the socket's buffers does not deadlock") {
    const std::string bulk(2000, 'x');
    const ScriptedServer server([&](const json& request) { return agreeable(request, bulk); });
    std::vector<std::variant<Event, Error>> outcomes;
    Client client(server.path());
    outcomes = client.open_all(std::vector<proto::OpenRequest>(500, {.event = bulk}));
    REQUIRE(outcomes.size() == 500);
    CHECK(std::get<Event>(outcomes.back()).handle() == proto::Handle{501});
}

TEST_CASE("a long read is the same in parts as it is whole, whatever its reasons say") {
    proto::Reading sent;
    for (std::uint64_t n = 0; n < 2000; ++n) {
        const std::array reasons{"", "},{", R"(},{"handle":)", R"("result":{"counts":[)"};
        sent.counts.push_back({.handle = proto::Handle{n}, .value = n * n, .reason = reasons.at(n % 4)});
        if (n % 7 == 0) sent.counts.back().flags = {"stale"};
    }
    const ScriptedServer server([&](const json& request) {
        if (request["method"] != "read") return agreeable(request);
        return json{{"method", "reading"}, {"params", sent}}.dump() + '\n' +
               json{{"id", request["id"]}, {"result", proto::Counts{.counts = sent.counts}}}.dump() + '\n';
    });
    Client client(server.path());
    const Event event = client.open({.event = "cycles"});
    CHECK(json(client.read({event}).counts) == json(sent.counts));
    CHECK(json(std::get<proto::Reading>(client.next_notification(0ms).value())) == json(sent));
}

TEST_CASE("notifications that come during a call are kept, and unknown ones skipped") {
    const ScriptedServer server(answering_list_with(
        R"({"method":"lost","params":{"handle":1,"samples":5,"cause":"throttled"}})"
        "\n"
        R"({"method":"from_a_later_release"})"
        "\n"
        R"({"method":"sample","params":{"handle":1,"timestamp":2,"cpu":0,"pid":0,"period":9,"last":false,"counts":[]}})"
        "\n"
        R"({"id":2,"result":{"pmus":[]}})"
        "\n"));
    Client client(server.path());
    CHECK(client.list().empty());
    CHECK(std::get<proto::Lost>(client.next_notification(0ms).value()).samples == 5);
    CHECK(std::get<proto::Sample>(client.next_notification(0ms).value()).period == 9);
    CHECK_FALSE(client.next_notification(0ms));
    CHECK(fcntl(client.fd(), F_GETFD) == FD_CLOEXEC);
}

}  // namespace
}  // namespace perfcore::client
