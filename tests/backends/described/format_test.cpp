// Each mistake in a description is refused by its line.

#include <fmt/ranges.h>

#include "backends/described/description/description.hpp"
#include "base/data/toml_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {
namespace {

const std::vector<std::string> sound_lines{
    /*  1 */ "format = 1",
    /*  2 */ "name = 'dut'",
    /*  3 */ "window = 0x100",
    /*  4 */ "check = { offset = 0xfc, equals = 7 }",
    /*  5 */ "setup = { offset = 0xf0, bits = '4-7', value = 1 }",
    /*  6 */ "enable = { offset = 0xf0, bits = 0 }",
    /*  7 */ "[[bank]]",
    /*  8 */ "count = 4",
    /*  9 */ "offset = 0",
    /* 10 */ "stride = 4",
    /* 11 */ "width = 32",
    /* 12 */ "peak_per_second = 1e9",
    /* 13 */ "select = { term = 'event', offset = 0x40, bits = '0-7', per_register = 4 }",
    /* 14 */ "enable = { offset = 0x50, bits = 0, per_register = 4 }",
    /* 15 */ "overflow = { offset = 0x54, bits = 0, per_register = 4 }",
    /* 16 */ "constraint = { terms = 'event=1', counters = [0] }",
    /* 17 */ "[[bank]]",
    /* 18 */ "offset = 0x80",
    /* 19 */ "high = 0x84",
    /* 20 */ "width = 64",
    /* 21 */ "events = ['cycles']",
    /* 22 */ "",
    /* 23 */ "[formats]",
    /* 24 */ "event = 'config:0-7'",
    /* 25 */ "spare = 'config:8-19'",
    /* 26 */ "[events]",
    /* 27 */ "cycles = { terms = 'event=0xff' }",
    /* 28 */ "reads = { terms = 'event=1' }",
};

struct Mistake {
    std::size_t line;
    std::string text;
    std::string complaint;
    std::size_t blamed = line;
};

const std::vector<Mistake> mistakes{
    {1, "format = 3", "reads formats 1 and 2"},
    {22, "at_max = 'saturate'", "of format 2; put format = 2"},
    {16, "constraint = { terms = 'spare=1', counters = [0] }",
     "no select of this bank takes the term 'spare'"},
    {1, "windwo = 2", "Did you mean 'window' or 'windows'?"},
    {1, "access = 16", "32 or 64"},
    {2, "name = 'a/b'", "cannot spell"},
    {3, "window = 0xfe", "0xfc ends past the window", 4},
    {4, "check = { offset = 0xfc }", "either equals"},
    {4, "check = { offset = 0xfc, at_least = 2, at_most = 1 }", "no device could pass"},
    {4, "check = { offset = 0x7fffffffffffffff, equals = 1 }", "past the window"},
    {5, "setup = { offset = 0xf0, bits = '4-7', value = 0x10 }", "does not fit in its 4-bit field"},
    {5, "setup = { offset = 0xf0, bits = '7-4', value = 1 }", "lowest first"},
    {5, "setup = { offset = 0xf0, bits = '1,3', value = 1 }", "one run of bits"},
    {6, "enable = { offset = 0xf0, bits = 4 }", "overlaps that of dut.toml:5 in bits 0x10"},
    {6, "enable = { offset = 0xf0, bits = 0, access = 64 }", "overlaps the 32-bit one at 0xf0"},
    {6, "enable = { offset = 0xf0, bits = 0, on = 0 }", "same value"},
    {6, "enable = { offset = 0xf0 }", "'bits' is missing"},
    {6, "enable = { set = 0xe0, bits = 0 }", "'clear' is missing"},
    {6, "enable = { set = 0xe0, clear = 0xe0, bits = 0 }", "overlaps"},
    {6, "enable = { set = 0xe0, clear = 0xe4, bits = 0, on = 1 }", "written with ones"},
    {8, "count = 129", "between 1 and 128"},
    {9, "offset = 2", "misaligned"},
    {9, "offset = 0xf4", "overlaps that of dut.toml:4"},
    {10, "stride = 6", "register at 0x6 is misaligned"},
    {10, "stride = 0x60", "0x120 ends past the window", 9},
    {11, "width = 40", "access = 64"},
    {11, "width = 23", "wrap in 8.38861ms, too fast to poll", 12},
    {12, "", "'peak_per_second' is missing", 7},
    {13, "", "what its counters count", 7},
    {13, "select = { term = 'evnet', offset = 0x40 }", "Did you mean 'event'?"},
    {13, "select = { term = 'event', offset = 0x40, bits = '4-11', per_register = 4 }", "reaches bit 35"},
    {13, "select = { term = 'event', offset = 0x40, bits = '0-7', per_register = 2, spacing = 4 }",
     "raise spacing"},
    {13, "select = { term = 'event', offset = 0x40, off = 0 }", "another way to stop"},
    {13, "select = { term = 'event', offset = 0x40, value = 0 }", "same for every event"},
    {13, "select = { term = 'event', offset = 0x40, at_most = 0 }", "no counter can count", 28},
    {15, "overflow = { offset = 0x50, bits = 2, per_register = 4 }", "overlaps that of dut.toml:15", 14},
    {15, "overflow = { offset = 0x54, bits = '0-3' }", "one bit"},
    {16, "constraint = { terms = 'event=1', counters = [4] }", "between 0 and 3"},
    {16, "constraint = { terms = 'event=?', counters = [0] }", "give a number"},
    {16, "constraint = { terms = 'event=1', counters = [] }", "no counter can count", 28},
    {19, "high = 0x80", "overlaps that of dut.toml:18"},
    {20, "width = 32", "has a high half", 19},
    {21, "events = ['cylces']", "Did you mean 'cycles'?"},
    {21, "events = []", "one event for each"},
    {22, "count = 2", "one event for each", 21},
    {22, "select = { term = 'event', offset = 0x90 }", "not programmable"},
    {22, "overflow = { offset = 0x90, bits = 0 }", "never written"},
    {25, "spare = 'config:7-9'", "overlap those of 'event'"},
    {25, "period = 'config:8'", "every PMU has this term"},
    {28, "reads = { terms = 'event=0x100' }", "too wide for the 8-bit term"},
    {28, "reads = { terms = 'event=1,event=2' }", "twice"},
    {28, "reads = { terms = 'event=one' }", "takes a number"},
    {28, "reads = { terms = 'event=1,spare=1' }", "no counter can count"},
    {28, "spare = { terms = 'event=1' }", "for the term"},
    {28, "'a b' = { terms = 'event=1' }", "cannot spell"},
};

std::string verdict_on(const std::vector<std::string>& lines) {
    const std::string text = fmt::format("{}\n", fmt::join(lines, "\n"));
    return refusal_of([&] { described::parse_description(data::parse_toml(text, "dut.toml")); });
}

}  // namespace

TEST_CASE("A mistake in a description is refused by its line") {
    REQUIRE(verdict_on(sound_lines) == "accepted");
    for (const Mistake& mistake : mistakes) {
        CAPTURE(mistake.text);
        std::vector<std::string> lines = sound_lines;
        lines.at(mistake.line - 1) = mistake.text;
        CHECK_THAT(verdict_on(lines), has_text(fmt::format("EINVAL: dut.toml:{}: ", mistake.blamed)) &&
                                          has_text(mistake.complaint));
    }
}

TEST_CASE("A description needs a counter, and may have 128") {
    std::vector<std::string> lines{"name = 'dut'", "window = 0x1000", "formats.event = 'config:0-7'",
                                   "events = {}"};
    CHECK_THAT(verdict_on(lines), has_text("add a [[bank]]"));
    const auto add_bank = [&](int count, int offset) {
        lines.push_back(
            fmt::format("[[bank]]\ncount = {}\noffset = {}\naccess = 64\nwidth = 64\n"
                        "select = {{ term = 'event', offset = {} }}",
                        count, offset, offset + 0x400));
    };
    add_bank(128, 0);
    CHECK(verdict_on(lines) == "accepted");
    add_bank(1, 0x800);
    CHECK_THAT(verdict_on(lines), has_text("dut.toml:11: ") && has_text("the limit is 128 counters"));
}

}  // namespace perfcore::testing
