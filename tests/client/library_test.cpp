#include <nlohmann/json.hpp>

#include "perfcore/client.hpp"
#include "tests/support/error_of.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

using client::Client;
using client::Event;
using client::Scope;

constexpr const char* read_hit = "uncore_l3c_0/read_hit/";

TEST_CASE("the library counts, resets and disables") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    Client client(daemon.socket());
    CHECK(client.hello().emulated);
    CHECK(std::ranges::count(client.list(), true, &proto::Pmu::uncore) == 6);
    CHECK(client.resolve("uncore_l3c/read_hit/").size() == 2);
    client.call("emulator.set_rate", R"({"event": "uncore_l3c_0/read_hit/", "per_second": 16000})");

    const Event leader = client.open({.event = read_hit, .disabled = true});
    const Event member = client.open({.event = "uncore_l3c_0/inv_hit/", .leader = leader.handle()});
    CHECK_FALSE(leader.read().scaled);
    leader.enable();
    client.call("emulator.advance", R"({"ns": 1000000000})");
    const auto group = client.read({member}, Scope::group).counts;
    REQUIRE(group.size() == 2);
    CHECK(group[0].handle == leader.handle());
    CHECK(group[0].scaled == 16000U);
    CHECK(group[1].time_running == 1s);
    CHECK(client.stats().at("uncore_l3c_0").adds == 2);

    client.disable({leader});
    client.reset({leader}, Scope::group);
    client.call("emulator.advance", R"({"ns": 1000000000})");
    CHECK(leader.read().state == proto::State::off);
    CHECK(client.read({leader, member}).counts.at(1).value == 0);
}

TEST_CASE("a refusal carries its errno, and the connection lives on") {
    const TestDaemon daemon({"thunderx2"});
    Client client(daemon.socket());
    const auto outcomes = client.open_all(
        {{.event = "uncore_l3c_0/read_hti/"}, {.event = "instructions"}, {.event = read_hit}});
    CHECK(std::get<client::Error>(outcomes[0]).code() == ENOENT);
    CHECK_FALSE(std::get<client::Error>(outcomes[0]).unsupported());
    CHECK(std::get<client::Error>(outcomes[1]).unsupported());

    const auto& event = std::get<Event>(outcomes[2]);
    CHECK_THAT(error_of([&] { event.set_period(10); }), has_text("EINVAL"));
    CHECK_THAT(error_of([&] { event.refresh(1); }), has_text("EINVAL"));
    CHECK_THAT(error_of([&] { client.call("no_such_method"); }), has_text("ENOSYS"));
    CHECK_THAT(error_of([&] { client.call("hello", "{"); }), has_text("EINVAL"));
    CHECK_THAT(error_of([&] { client.resolve(std::string(2 << 20, 'x')); }), has_text("E2BIG"));
    CHECK(event.read().handle == event.handle());
}

TEST_CASE("handles close themselves, and may outlive their client or the daemon") {
    TestDaemon daemon({"thunderx2"});
    Client watcher(daemon.socket());
    Event orphan;
    {
        Client client(daemon.socket());
        Event first = client.open({.event = read_hit});
        first = client.open({.event = read_hit});
        CHECK(open_events(watcher) == 1);
        orphan = std::move(first);
        CHECK_THAT(error_of([&] { watcher.read({orphan}); }), has_text("another Client"));
    }
    CHECK_NOTHROW(wait_until([&] { return open_events(watcher) == 0; }, "the events to close"));
    CHECK_THAT(error_of([&] { orphan.read(); }), has_text("EBADF"));

    const Event bereft = watcher.open({.event = read_hit});
    daemon.stop(SIGKILL);
    CHECK_THAT(error_of([&] { bereft.read(); }), has_text("ECONNRESET"));
}

TEST_CASE("thousands of events are opened, enabled and read in a round trip each") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    std::vector<std::variant<Event, client::Error>> outcomes;
    Client client(daemon.socket());
    outcomes = client.open_all(std::vector<proto::OpenRequest>(3000, {.event = read_hit, .disabled = true}));
    client::Events events;
    for (const auto& outcome : outcomes) events.emplace_back(std::get<Event>(outcome));
    client.enable(events);
    const auto counts = client.read(events).counts;
    CHECK(counts.size() == 3000);
    CHECK(std::ranges::count(counts, proto::State::off, &proto::Count::state) == 0);
}

TEST_CASE("readings that come during a call wait their turn, until the subscription ends") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    Client client(daemon.socket());
    const Event event = client.open({.event = read_hit});
    auto subscription = client.subscribe({event}, 10ms);
    client.call("emulator.advance", R"({"ns": 30000000})");
    subscription.close();
    client.call("emulator.advance", R"({"ns": 30000000})");

    for (int i = 0; i < 3; ++i) {
        const auto reading = std::get<proto::Reading>(client.next_notification(0ms).value());
        CHECK(reading.subscription == subscription.id());
        CHECK(reading.counts.at(0).interval.value().time_enabled == 10ms);
    }
    CHECK_FALSE(client.next_notification(0ms));
}

TEST_CASE("the example in docs/library.md runs") {
    const TestDaemon daemon(real_time_thunderx2());
    const auto example = run({"env", "PERFCORE_SOCKET=" + daemon.socket(), built("test-library-example")});
    CHECK(example.status == 0);
    CHECK(example.err.empty());
    CHECK(std::ranges::count(example.out, '\n') == 6);
    CHECK_THAT(example.out, Catch::Matchers::Matches("(.|\n)*hits: [1-9][0-9]*\n"));
}

}  // namespace
}  // namespace perfcore::testing
