// The protocol as it is published: its schema, its reference and the example clients.

#include <map>
#include <regex>
#include <set>

#include "daemon/rpc/methods.hpp"
#include "tests/support/manual.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

Finished run_client(const TestDaemon& served_by, const Words& command) {
    return run(Words{"env", "PERFCORE_SOCKET=" + served_by.socket()} + command);
}

}  // namespace

TEST_CASE("The schema has the daemon's methods and parameters, and no others") {
    std::map<std::string, std::set<std::string>> served;
    for (const auto* methods : {&daemon::counting_methods(), &daemon::emulator_methods()}) {
        for (const auto& [name, method] : *methods)
            served[name] = {method.parameters.begin(), method.parameters.end()};
    }
    const Json definitions = Json::parse(contents(PERFCORE_SOURCE_DIR "/proto/schema.json"))["$defs"];
    std::map<std::string, std::set<std::string>> described;
    for (const std::string name : definitions["request"]["properties"]["method"]["enum"]) {
        auto& parameters = described[name];
        for (const auto& entry : definitions.at(name + ".params")["properties"].items())
            parameters.insert(entry.key());
    }
    CHECK(Json::diff(described, served) == Json::array());
}

TEST_CASE("Real messages are those of the schema") {
    TestDaemon machine({"grace", cpu_pmu_config + "[daemon]\nmax_sample_rate = 1000\n"
                                                  "[[policy]]\npmu = 'nvidia_scf_pmu_0'\n"
                                                  "write_limit = { writes = 1000, per = '100ms' }\n"});
    REQUIRE_FALSE(machine.reload("nonsense"));  // so that status has a finding
    const TestDaemon host({"", ""});
    NEEDS_KERNEL(host)
    const Finished checked = run_client(machine, {"HOST_SOCKET=" + host.socket(), "/usr/bin/python3",
                                                  PERFCORE_SOURCE_DIR "/tests/client/exec/check_schema.py"});
    INFO(checked.output());
    CHECK(checked.status == 0);
    CHECK_THAT(checked.err, has_text("\nOK\n"));
}

TEST_CASE("The reference's conversations are the daemon's") {
    const TestDaemon machine({.machine = "generic"});
    Wire wire = machine.connect();
    const Words lines = lines_in("protocol.md", {"--> ", "<-- "});
    REQUIRE(lines.size() > 10);
    for (const std::string& line : lines) {
        if (line.starts_with("-->")) {
            wire.send(line.substr(4) + '\n');
        } else {
            CHECK(wire.receive() == Json::parse(line.substr(4)));
        }
    }
}

TEST_CASE("The example clients count, as the reference runs them") {
    const TestDaemon machine({"thunderx2", "", false});
    machine.connect().set_rate("uncore_dmc_0/data_transfers/", 1e6);
    const Words commands =
        lines_in("protocol.md", {"    build/bin/example-count ", "    examples/count.py "});
    REQUIRE(commands.size() == 2);
    for (const std::string& line : commands) {
        Words command = split(line.substr(4), ' ');
        command[0] =
            command[0].ends_with(".py") ? PERFCORE_SOURCE_DIR "/" + command[0] : built("example-count");
        const Finished counted = run_client(machine, command);
        INFO(counted.output());
        const std::regex two_sockets(R"(uncore_dmc_0/data_transfers/ on CPU 0: (\S+) events in (\S+) s.*\n)"
                                     R"(uncore_dmc_1/data_transfers/ on CPU 4: .*\n)");
        std::smatch found;
        REQUIRE(std::regex_match(counted.out, found, two_sockets));
        CHECK(std::stod(found[1]) / 1e6 == Approx(std::stod(found[2])).margin(0.01));

        const Finished refused = run_client(machine, {command[0], "uncore_dmc/data_transfer/", "0"});
        CHECK(refused.status == 1);
        CHECK_THAT(refused.err, has_text("Did you mean"));
    }
}

TEST_CASE("The example clients do not take a count that never ran for zero") {
    const TestDaemon machine({.machine = "generic"});
    for (const std::string& program :
         Words{built("example-count"), PERFCORE_SOURCE_DIR "/examples/count.py"}) {
        CHECK_THAT(run_client(machine, {program, "cycles", "0"}).out,
                   has_text("emu_cpu/cpu-cycles/ on CPU 1: not counted."));
    }
}

}  // namespace perfcore::testing
