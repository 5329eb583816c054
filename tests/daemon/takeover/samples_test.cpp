// The states that released daemons hand over, played to today's.

#include "base/process.hpp"
#include "daemon/takeover/state.hpp"
#include "tests/daemon/takeover/played_daemons.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

std::string sample_state(const std::string& name) {
    return contents(PERFCORE_SOURCE_DIR "/tests/released/state-1/" + name + ".json");
}

/// The daemon that saved emulated.json, with its one client.
struct SampleDaemon : PlayedPredecessor {
    SampleDaemon()
        : PlayedPredecessor(sample_state("emulated"), {"--emulate", "generic", "--clock", "manual"}) {
        descriptors = {listener.get(), ends[0].get(), lock.get()};
    }

    std::array<FileDescriptor, 2> ends = make_channel();
    FileDescriptor lock{::memfd_create("lock", MFD_CLOEXEC)};
    Wire client{std::move(ends[1])};
};

}  // namespace

TEST_CASE_METHOD(SampleDaemon, "The clients of a daemon of version 1 carry on") {
    hand_over();
    client.send("hod\":\"hello\"}\n");
    const Json hello = client.receive();
    CHECK(hello["id"] == "half");
    CHECK(hello["result"]["instance"] == state["service"]["instance"]);

    client.advance(3ms);
    const Json counts = client.read({1, 2, 3, 4, 5});
    CHECK(Totals::of(counts[0]) == Totals::unbroken(16 * ms));  // a task and its child
    CHECK(Totals::of(counts[1]) == Totals::unbroken(16 * ms));
    CHECK(Totals::of(counts[2]) == Totals{6 * ms, 8 * ms, 8 * ms});  // a cgroup, reset at 2 ms
    CHECK(Totals::of(counts[3]) == Totals::unbroken(8 * ms));
    CHECK(counts[4]["state"] == "off");
    REQUIRE(client.notifications.size() == 2);
    CHECK(client.notifications[0]["params"]["timestamp"] == 7 * ms);  // a sample
    CHECK(Totals::of(client.notifications[1]["params"]["counts"][0]["interval"]) == Totals::unbroken(8 * ms));
    CHECK(client.open("cycles") == 6);
}

TEST_CASE("Every key of version 1 is still read") {
    const std::string text = sample_state(GENERATE("emulated", "host"));
    const Json again = Json::parse(daemon::text_of(daemon::state_in(text))).flatten();
    const Json leaves = Json::parse(text).flatten();
    Words lost;
    for (const auto& [key, value] : leaves.items()) {
        if (!value.is_null() && again.value(key, Json()) != value) lost.push_back(key);
    }
    CAPTURE(lost);
    CHECK(lost.empty());
}

TEST_CASE_METHOD(SampleDaemon, "A successor refuses a state that is damaged or of a later version") {
    const auto [patch, complaint] = GENERATE(table<std::string, std::string>({
        {R"({"origin": {"version": 1000}})", "has version 1000"},
        {R"({"origin": {"emulated": false}})", "differs in --emulate"},
        {R"({"origin": {"namespaces": "others"}})", "pid or time namespace"},
        {R"({"service": {"core": null}})", "damaged: 'core' is missing"},
    }));
    state.merge_patch(Json::parse(patch));
    const Finished failed = hand_over().finish();
    CHECK(failed.status == 1);
    CHECK_THAT(failed.err, has_text(complaint));
}

TEST_CASE_METHOD(SampleDaemon, "If the old daemon dies at any stage, its clients are disconnected") {
    const Finished failed = hand_over(GENERATE(Stage::greeting, Stage::state, Stage::yours)).finish();
    CHECK(failed.status == 1);
    CHECK_THAT(failed.err, has_text("The other daemon has gone"));
    ends[0] = {};
    CHECK(client.receive().is_null());
}

}  // namespace perfcore::testing
