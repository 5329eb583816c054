#include "tests/support/policy_rig.hpp"

namespace perfcore::testing {
namespace {

std::string shipped_spread_policy() {
    return contents(PERFCORE_SOURCE_DIR "/config/policies/thunderx2-spread.toml");
}

// Every way that a client has of causing a write, once a millisecond for a second.
void misbehave(Rig& rig, const Subject& block) {
    const Handles steady = rig.open_first(block.counters - 1);
    for (int round = 0; round < 1000; ++round) {
        const Handle pinned = rig.open(10, {{"pinned", true}});
        const Handle extra = rig.open(11, {{"exclusive", round % 7 == 0}});
        rig.disable(steady[0]);
        rig.advance(1ms);
        rig.read(steady[1]);
        rig.reset(steady[2]);
        rig.enable(steady[0]);
        rig.close(pinned);
        rig.close(extra);
    }
}

TEST_CASE("Unprotected, four events leave a ThunderX2 block alive and six lock it up") {
    const Subject block = GENERATE(l3c, dmc);
    const int events = GENERATE(4, 6);
    CAPTURE(block.pmu, events);
    Rig rig(block, block.policy("rotate", no_limit));
    rig.open_first(events);
    rig.advance(2s);
    CHECK(rig.locked_up() == (events == 6));
}

TEST_CASE("Turning multiplexing off does not protect against a client that opens and closes") {
    Rig rig(l3c, l3c.policy("off", no_limit));
    for (int round = 0; round < 50; ++round) rig.close(rig.open(1));
    CHECK(rig.locked_up());
}

TEST_CASE("With the shipped policies nothing that a client does locks a block up") {
    const Subject block = GENERATE(l3c, dmc, ccpi2);
    const bool spread = GENERATE(false, true);
    CAPTURE(block.pmu, spread);
    Rig rig(block, spread ? shipped_spread_policy() : "");
    misbehave(rig, block);
    rig.open_first(Subject::last_event);
    rig.advance(5s);
    CHECK_FALSE(rig.locked_up());
    CHECK(rig.writes().size() > 32);  // the depth of the model's buffer
    require_within(shipped_limit, rig.writes());
}

TEST_CASE("The shipped spread policy keeps six events counting") {
    const Subject block = GENERATE(l3c, dmc);
    Rig rig(block, shipped_spread_policy());
    const Handles six = rig.open_first(6);
    rig.advance(10s);
    rig.check_steady(six);
    CHECK_FALSE(rig.locked_up());
}

}  // namespace
}  // namespace perfcore::testing
