// emulator.access, and the guide that describes it.

#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE("A model with no driver can be programmed by hand") {
    Connected rig({.machine = "generic", .config = "emulator.models.spare = { type = 'thunderx2_l3c' }"});
    rig.call("emulator.access", {{"model", "spare"}, {"register", "0xa8"}, {"value", 0x0D << 3}});
    rig.advance(1s);
    CHECK(rig.call("emulator.access", {{"model", "spare"}, {"register", 0xA8}})["value"] == "0x68");
    // A sixteenth of 8e8 read requests.
    CHECK(rig.call("emulator.access", {{"model", "spare"}, {"register", "0xAC"}})["value"] == "0x2faf080");
}

TEST_CASE("Each kind of register can be reached") {
    const auto [machine, params, value] = GENERATE(table<std::string, Json, std::string>({
        {"generic", {{"pmu", "emu_cpu"}, {"cpu", 1}, {"register", "0x100"}}, "0x80070011"},
        {"cxl", {{"model", "cpmu"}, {"register", "0xc08"}, {"width", 64}}, "0x123456789a"},
        {"skylake", {{"pmu", "uncore_clock"}, {"register", "0x395"}}, "0x123456789a"},
        {"power9", {{"pmu", "cpu"}, {"cpu", 1}, {"register", 798}}, "0xfedcba9876543210"},
    }));
    Connected rig({.machine = machine});
    Json write = params;
    write["value"] = value;
    CHECK(rig.call("emulator.access", write) == Json::object());
    CHECK(rig.call("emulator.access", params)["value"] == value);
}

TEST_CASE("An access has the side effects of a real one, and is logged") {
    Connected rig({.machine = "generic"});
    rig.call("emulator.access", {{"pmu", "emu_cpu"}, {"register", "0x104"}, {"value", 7}});
    CHECK(rig.inspect("emu_cpu")["write_times"].size() == 1);
    CHECK(rig.inspect("emu_cpu")["registers"]["0x104"] == "0x7");
    CHECK(rig.stats("emu_cpu")["writes"] == 0);

    const auto outcome = [&](Json params) {
        params["pmu"] = "emu_cpu";
        return rig.outcome("emulator.access", params);
    };
    CHECK(outcome({{"register", "0x8"}}) == "EIO");
    CHECK(outcome({{"register", "0x104"}, {"width", 64}}) == "EIO");
    CHECK(rig.inspect("emu_cpu")["faults"] == 2);
    CHECK(outcome({{"register", "0x104"}, {"width", 16}}) == "EINVAL");
    CHECK(outcome({{"register", "104"}}) == "EINVAL");
    CHECK(outcome({{"register", "0x104"}, {"value", "0x100000000"}}) == "EINVAL");
    CHECK(outcome({{"register", "0x104"}, {"cpu", 2}}) == "EINVAL");
}

TEST_CASE("The exchanges in docs/testing.md happen as printed") {
    Connected rig({.machine = "thunderx2"});
    std::istringstream guide(contents(PERFCORE_SOURCE_DIR "/docs/testing.md"));
    Json result;
    int compared = 0;
    for (std::string line; std::getline(guide, line);) {
        CAPTURE(line);
        if (line.starts_with("> ")) {
            const std::size_t gap = line.find(' ', 2);
            result = rig.call(line.substr(2, gap - 2), Json::parse(line.substr(gap)));
        } else if (line.starts_with("< ")) {
            const Json printed = Json::parse(line.substr(2)).flatten();
            for (const auto& [path, value] : printed.items())
                CHECK(result[Json::json_pointer(path)] == value);
            ++compared;
        }
    }
    CHECK(compared == 5);
}

}  // namespace
}  // namespace perfcore::testing
