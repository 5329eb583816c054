#include <deque>

#include "daemon/fair_queue.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"

namespace perfcore::testing {
namespace {

constexpr const char* open_to_all =
    "[[access]]\nusers = '*'\npmus = '*'\nsystem_wide = true\nkernel = true\n";

std::string with_limits(const std::string& keys) { return open_to_all + ("[limits]\n" + keys); }

std::string try_subscribe(Wire& wire, const Handles& handles, std::int64_t interval = 1'000'000'000) {
    return verdict_of(wire.ask("subscribe", {{"handles", handles}, {"interval", interval}}));
}

}  // namespace

TEST_CASE("The limits on a message can be set, and each refusal names its key") {
    Connected rig({"generic", with_limits("max_line_bytes = 2000\nmax_nesting = 4\nmin_interval = '10ms'")});
    const auto verdict_on = [&](const std::string& line) {
        rig.send(line);
        return verdict_of(rig.receive());
    };
    const std::string hello = request_line("hello");
    CHECK(verdict_on(std::string(2001 - hello.size(), ' ') + hello) == "ok");
    CHECK_THAT(verdict_on(std::string(2002 - hello.size(), ' ') + hello),
               has_text("E2BIG") && has_text("2000 bytes") && has_text("max_line_bytes"));
    CHECK_THAT(verdict_on("[[[[]]]]\n"), !has_text("max_nesting"));
    CHECK_THAT(verdict_on("[[[[[]]]]]\n"), has_text("E2BIG") && has_text("max_nesting"));
    const Handles handles{rig.open("cycles")};
    CHECK(try_subscribe(rig, handles, 10'000'000) == "ok");
    CHECK_THAT(try_subscribe(rig, handles, 9'999'999), has_text("EINVAL") && has_text("min_interval"));
}

TEST_CASE("A batch is cut at its own commas, and none of a broken one is run") {
    Connected rig({"generic"});
    const std::string open =
        R"({"jsonrpc":"2.0","id":"],\",[\\","method":"open","params":{"event":"dummy"}})";
    rig.send("[" + open + ",]\n");
    CHECK(rig.receive()["error"]["code"] == -32700);
    rig.send("\xEF\xBB\xBF [ " + open + " , [1,2] ," + open + " ] \r\n");
    const Json replies = rig.receive();
    REQUIRE(replies.size() == 3);
    CHECK(replies[0]["id"] == "],\",[\\");
    CHECK(replies[1]["error"]["code"] == -32600);
    CHECK(replies[2]["result"]["handle"] == 2);
}

TEST_CASE("Quotas are a user's over all of its connections, and leave other users theirs") {
    NEEDS_ROOT()
    const TestDaemon daemon(
        {"generic",
         with_limits(
             "max_connections = 2\nmax_events = 3\nmax_subscriptions = 2\nmax_subscribed_events = 4")});
    UserClient first(daemon, alice);
    UserClient second(daemon, alice);
    CHECK_THAT(verdict_of(UserClient(daemon, alice)->receive()),
               has_text("EMFILE") && has_text("max_connections"));

    CHECK_THAT(try_open(*first, "emu_cpu/event=1/", {{"pid", 9}}), has_text("ESRCH"));
    const Handle one = first->open("cycles");
    const Handles two{second->open("cycles"), second->open("dummy")};
    CHECK_THAT(try_open(*first, "cycles"), has_text("EMFILE") && has_text("max_events"));

    CHECK(try_subscribe(*second, two) == "ok");
    CHECK_THAT(try_subscribe(*first, {one, one, one}),
               has_text("ENOSPC") && has_text("max_subscribed_events"));
    CHECK(try_subscribe(*first, {one}) == "ok");
    CHECK_THAT(try_subscribe(*first, {one}), has_text("ENOSPC") && has_text("max_subscriptions"));

    Wire root = daemon.connect();
    UserClient other(daemon, bob);
    for (Wire* wire : {&root, &*other}) CHECK(try_subscribe(*wire, {wire->open("cycles")}) == "ok");

    second->stop_sending();
    wait_until([&] { return try_open(*first, "cycles") == "ok"; }, "the quota to come back");
    CHECK(try_subscribe(*first, {one, one, one}) == "ok");
    CHECK(UserClient(daemon, alice)->outcome("hello") == "ok");
}

TEST_CASE("Pages have a quota of their own, and count as subscriptions too") {
    Connected rig({"generic", with_limits("max_pages = 2\nmax_subscribed_events = 5")});
    const Handles two{rig.open("cycles"), rig.open("dummy")};
    const auto try_publish = [&](const Handles& handles) {
        return verdict_of(rig.ask("publish", {{"handles", handles}, {"interval", 1'000'000}}));
    };
    CHECK(try_publish(two) == "ok");
    CHECK(try_publish(two) == "ok");
    CHECK_THAT(try_publish({two[0]}), has_text("ENOSPC") && has_text("max_pages"));
    rig.close(two[1]);  // whose entries stay
    CHECK_THAT(try_subscribe(rig, {two[0], two[0]}), has_text("max_subscribed_events"));
    rig.call("unsubscribe", {{"subscription", 1}});
    CHECK(try_publish({two[0], two[0], two[0]}) == "ok");
}

TEST_CASE("A user who buffers too much loses its largest line, and keeps the connection") {
    const TestDaemon daemon({"generic", with_limits("max_buffered_bytes = 1048576")});
    Wire large = daemon.connect();
    Wire small = daemon.connect();
    large.send(std::string(900'000, ' '));
    small.send(std::string(200'000, ' '));
    CHECK_THAT(verdict_of(large.receive()), has_text("ENOBUFS") && has_text("max_buffered_bytes"));
    CHECK(small.outcome("hello") == "ok");
    large.send("the rest of that line\n");
    CHECK(large.outcome("hello") == "ok");
}

TEST_CASE("A user who leaves too much unread loses the connection that has most") {
    const TestDaemon daemon({"generic", with_limits("max_buffered_bytes = 1048576")});
    Wire reader = daemon.connect();
    Wire hoarder = daemon.connect();
    const Handle handle = reader.open("cpu-clock");
    hoarder.send(request_line("read", {{"handles", Handles(20'000, hoarder.open("cycles"))}}));
    wait_until([&] { return daemon.log().find("max_buffered_bytes") != std::string::npos; }, "the log");
    CHECK(hoarder.receive().is_null());
    CHECK(reader.read(handle)["state"] == "active");
}

TEST_CASE("An unprivileged user cannot take the descriptors that others need") {
    NEEDS_ROOT()
    const TestDaemon daemon({.config = open_to_all + std::string("[[policy]]\npmu = '*'\nshare = false\n"),
                             .launcher = {"prlimit", "--nofile=200"}});
    NEEDS_KERNEL(daemon)
    std::deque<UserClient> user_clients;
    for (const User& user : {alice, bob}) {
        UserClient& unprivileged = user_clients.emplace_back(daemon, user);
        CHECK(try_open(*unprivileged, "cpu-clock") == "ok");
        std::string verdict = "ok";
        while (verdict == "ok") verdict = try_open(*unprivileged, "cpu-clock");
        CHECK_THAT(verdict, has_text("EMFILE") && has_text("its share"));
    }
    Wire root = daemon.connect();
    for (int event = 0; event < 40; ++event) CHECK(try_open(root, "cpu-clock") == "ok");
}

TEST_CASE("Users take turns, and within one the light clients alternate with the heavy") {
    using FairQueue = daemon::FairQueue<char>;
    FairQueue turns;
    for (const char heavy : {'A', 'B', 'C'}) turns.add(1, heavy, FairQueue::Appetite::heavy);
    for (const char light : {'a', 'b'}) turns.add(1, light, FairQueue::Appetite::light);
    for (const char other : {'X', 'Y'}) turns.add(2, other, FairQueue::Appetite::heavy);
    std::string order;
    while (const auto next = turns.next()) order += *next;
    CHECK(order == "aXAYbBC");
}

}  // namespace perfcore::testing
