// Files as people save and type them, and files too large for a fuzzer to reach.

#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "tests/fuzz/local_daemon.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::fuzz {
namespace {

using testing::has_text;
using testing::refusal_of;

std::string repeated(std::string_view part, int times) {
    std::string text;
    for (; times > 0; --times) text += part;
    return text;
}

TEST_CASE("Line ends, a byte-order mark, spaces and capitals do not change what a file means") {
    const std::string start = GENERATE("", "\xEF\xBB\xBF");
    const std::string end = GENERATE("\n", "\r\n");
    const std::string mux = GENERATE("off", "Off", " OFF ");
    LocalDaemon daemon("generic", start + "[[policy]] # a comment" + end + "pmu = \"emu_cpu\"" + end +
                                      "mux = \"" + mux + "\"" + end + "mux_interval = \"0.1s\"" + end +
                                      "write_limit = { writes = 9, per = \"4 ms\" }" + end);
    CHECK(LocalClient(daemon).call("list")["pmus"][0]["policy"] == Json::parse(R"({"mux": "off",
        "mux_interval": 100000000, "write_limit": [{"writes": 9, "per": 4000000}], "counters": 6, "share": true})"));
}

TEST_CASE("A bare number is no duration, whichever key it is given to") {
    const std::string key = GENERATE("[[policy]]\npmu = '*'\nmux_interval",
                                     "[[policy]]\npmu = '*'\nwrite_limit.writes = 9\nwrite_limit.per",
                                     "[limits]\nmin_interval", "[emulator.models.cpmu]\ninterrupt_latency");
    const std::string number = GENERATE("4", "0.1", "'4'");
    CHECK_THAT(refusal_of([&] { LocalDaemon("cxl", key + " = " + number); }),
               has_text("site.toml:") && has_text("ns, us, ms, s, min or h"));
}

TEST_CASE("A file from a word processor or in another encoding is refused with the remedy") {
    const char* text = GENERATE("a =\xC2\xA0'b'",
                                "a = \xE2\x80\x9C"
                                "b\xE2\x80\x9D",
                                "# caf\xE9\n", "a = 1\rb = 2\r",
                                "\xFF\xFE"
                                "a");
    CHECK_THAT(refusal_of([&] { data::parse_toml(text, "saved"); }),
               has_text("saved:1: ") && has_text("it needs UTF-8, plain spaces"));
}

TEST_CASE("An empty file is told what it lacks") {
    CHECK(refusal_of([] { data::parse_toml("", "empty").at("name"); }) ==
          "EINVAL: empty:1: the key 'name' is missing.");
}

TEST_CASE("A key that is dotted deeply enough to exhaust the stack is refused") {
    const std::string part = GENERATE("a.", "\"=\\\"\" . ", "',#'.");
    const std::string key = repeated(part, 100'000) + "a";
    const std::string before = "x = '''\n\"'''' # '\n";
    for (const std::string& line : {key + " = 1", "[" + key + "]", "y = { " + key + " = 1 }"}) {
        CHECK_THAT(refusal_of([&] { data::parse_toml(before + line, "deep"); }),
                   has_text("deep:3: a key may have at most 8 dotted parts"));
    }
}

TEST_CASE("Dots in text, comments and numbers are not parts of a key") {
    const std::string dots = repeated("a.", 20);
    const Setting file = data::parse_toml(
        fmt::format("# {0}\nq = \"\\\"{0}\"\nr = '{0}\\'\ns = \"\"\"\"\n{0}\"\"\"\nt = [{1}]", dots,
                    repeated("0.5,", 20)),
        "dots");
    CHECK(file.at("r").text() == dots + "\\");
    CHECK(file.at("t").list().size() == 20);
}

TEST_CASE("A list of CPUs may repeat its ranges any number of times") {
    CHECK(format_cpu_list(parse_cpu_list(repeated("9-8191,2-4,3,", 50'000) + "0-3")) == "0-4,9-8191");
}

}  // namespace
}  // namespace perfcore::fuzz
