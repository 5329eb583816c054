// What the README tells a newcomer to run.

#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

std::string line_with(std::istream&& text, const std::string& words) {
    std::string line;
    while (std::getline(text, line) && line.find(words) == std::string::npos) {
    }
    REQUIRE_THAT(line, has_text(words));
    return line;
}

}  // namespace

TEST_CASE("The README's socat line opens and reads a counter") {
    TestDaemon daemon({.machine = "thunderx2", .manual_clock = false});
    std::string command = line_with(std::ifstream(PERFCORE_SOURCE_DIR "/README.md"), "| socat");
    const std::string socket = "/tmp/perfcored.sock";
    command.replace(command.find(socket), socket.size(), daemon.socket());

    const Finished run = testing::run({"sh", "-c", command});
    CHECK(run.status == 0);
    const Json count =
        Json::parse(line_with(std::istringstream(run.output()), "counts"))["result"]["counts"][0];
    CHECK(count["state"] == "active");
    CHECK(count["value"] > 0);
}

TEST_CASE("The demo shows that only the unprotected machine locks up") {
    const Finished run =
        testing::run({"env", "PERFCORE_BIN_DIR=" PERFCORE_BIN_DIR, PERFCORE_SOURCE_DIR "/scripts/demo"});
    INFO(run.output());
    CHECK(run.status == 0);
    CHECK_THAT(run.output(), has_text("seconds time elapsed") || has_text("This kernel would not count"));
    CHECK_THAT(line_with(std::istringstream(run.output()), "the machine is"),
               Catch::Matchers::Matches(".* LOCKED UP +fine +fine"));
    CHECK_THAT(
        line_with(std::istringstream(run.output()), "inv_hit "),
        Catch::Matchers::Matches(R"(inv_hit +\d+ \( \d\d%\) +<not counted> \(  0%\) +\d+ \( \d\d%\))"));
}

}  // namespace perfcore::testing
