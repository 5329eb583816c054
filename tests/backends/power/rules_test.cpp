#include "backends/power/constraints.hpp"
#include "backends/power/mmcr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/power_rig.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {
namespace {

using power::Code;
using Codes = std::vector<Code>;
using Pmcs = std::vector<power::Pmc>;

constexpr std::uint64_t bit(unsigned n) { return std::uint64_t{1} << n; }

/// Empty if they do not fit.
Pmcs placed(std::uint32_t pvr, const Codes& codes, bool task_bound = false, const Pmcs& current = {}) {
    const power::Generation generation = PowerVariant{pvr}.processor().generation;
    std::vector<Codes> alternatives(codes.size());
    std::vector<power::Applicant> applicants(codes.size());
    for (std::size_t i = 0; i < codes.size(); ++i) {
        applicants[i].alternatives = alternatives[i] =
            power::alternatives_of(generation, codes[i], task_bound);
        if (i < current.size()) applicants[i].current = current[i];
    }
    return power::place(generation, applicants).value_or(Pmcs{});
}

std::uint64_t mmcra_for(std::uint32_t pvr, const Codes& codes) {
    std::vector<power::Selection> selections;
    selections.reserve(codes.size());
    for (const Code& code : codes) selections.push_back({code, code.pmc()});
    return power::encode(PowerVariant{pvr}.processor(), selections).mmcra;
}

}  // namespace

TEST_CASE("a malformed code is refused with its fault, on the generations that mind") {
    const auto [pvr, config, words] = GENERATE(table<std::uint32_t, std::uint64_t, std::string>({
        {power8_pvr, 0x41E, "config bit 10"},
        {power8_pvr, bit(50), "config bit 50"},
        {power9_pvr, 0x41E | bit(51), "accepted"},
        {power9_pvr, 0x21E, "config bit 9"},
        {power9_pvr, bit(52), "config bit 52"},
        {power10_pvr, 0x21E | bit(59), "accepted"},
        {power9_pvr, 0x7001E, "PMC7"},
        {power9_pvr, 0x601F4, "PMC6 only"},
        {power8_pvr, 0x419080, "cache_sel"},
        {power8_pvr, 0x819080, "accepted"},
        {power8_pvr, 0x1E | bit(47), "thresh_cmp"},
        {power8_pvr, 0x1E | bit(47) | bit(45), "accepted"},
        {power8_pvr, 0x4F152 | bit(47), "accepted"},
        {power9_pvr, 0x1E | bit(47), "accepted"},
        {power9_pvr, 0x1E | bit(47) | bit(29), "thresh_cmp"},
        {power10_pvr, 0x1E | bit(47) | bit(29), "accepted"},
        {power9_pvr, 0x0C00001E, "sample_mode 0xc"},
        {power10_pvr, 0x0C00001E, "accepted"},
        {power10_pvr, 0x1000001E, "sample_mode 0x10"},
        {power10_pvr, 0x1A00001E, "sample_mode 0x1a"},
        {power9_pvr, 0xF0000001E, "thresh_stop"},
        {power10_pvr, 0xF00000001E, "thresh_start"},
        {power8_pvr, 0xFF0000001E, "accepted"},
        {power9_pvr, 0x1001E | bit(62), "branch history"},
        {0x004E0201, 0x100F4, "DD2.1"},
        {0x004E1202, 0x100F4, "accepted"},
        {0x004E1202, 0x4C15E, "DD2.2"},
        {0x004E2202, 0x4C15E, "accepted"},
    }));
    CAPTURE(pvr, config);
    const power::Processor processor = PowerVariant{pvr}.processor();
    const Code code{config};
    const std::string verdict = refusal_of([&] { power::validate(processor, code); });
    CHECK_THAT(verdict, has_text(words));
    CHECK(verdict.starts_with("EINVAL") == (words != "accepted"));
}

TEST_CASE("events run together only if they agree on the fields that they share") {
    const auto [pvr, one, other, fits] = GENERATE(table<std::uint32_t, Code, Code, bool>({
        {power9_pvr, {0x1010150}, {0x2020150}, false},  // sample_mode
        {power9_pvr, {0x1010150}, {0x2020050}, true},
        {power8_pvr, {0x510050}, {0x620050}, false},  // cache_sel
        {power8_pvr, {0x510050}, {0x220050}, true},
        {power9_pvr, {0x110050}, {0x20050}, false},
        {power10_pvr, {0x110050}, {0x26050}, true},
        {power10_pvr, {0x110050}, {0x600F4}, true},
        {power8_pvr, {0x10050 | bit(32)}, {0x20050}, false},  // thresholds
        {power9_pvr, {0x10050 | bit(32)}, {0x20050}, true},
        {power9_pvr, {0x20010050 | bit(40)}, {0x20020050}, false},
        {power10_pvr, {0x20010050, 1000}, {0x20020050, 1003}, true},
        {power10_pvr, {0x20010050, 1000}, {0x20020050, 1004}, false},
        {power8_pvr, {0x30056 | bit(32)}, {0x4F052}, false},  // fabric match
        {power8_pvr, {0x30056 | bit(32)}, {0x20050}, true},
        {power9_pvr, {0x46080}, {0x16082}, false},  // L2 and L3
        {power10_pvr, {0x46080 | bit(40)}, {0x16080}, false},
        {power10_pvr, {0x46080 | bit(40)}, {0x17080}, true},
        {power10_pvr, {0x10250}, {0x20050}, false},  // radix_scope
        {power9_pvr, {0x10050 | bit(63)}, {0x600F4}, false},
        {power9_pvr, {0xD000000000010050}, {0xE000000000020050}, false},
        {power8_pvr, {0x100EE}, {0x10068}, false},  // cache-references and branch-instructions
        {power9_pvr, {0x4D05E}, {0x400F6}, false},  // branch-instructions and branch-misses
    }));
    CAPTURE(pvr, one.config, other.config);
    CHECK(placed(pvr, {one, other}).empty() != fits);
}

TEST_CASE("POWER9's need for an L2 event on PMC4 holds through the search for alternatives") {
    CHECK(placed(power9_pvr, {{0x200F4}, {0x26080}}).empty());
    CHECK(placed(power9_pvr, {{0x46080}, {0x26080}, {0x200F2}}) == Pmcs{4, 2, 3});
}

TEST_CASE("cycles and run cycles stand in for each other only where idle time cannot tell them apart") {
    const Codes twice{{0x600F4}, {0x600F4}, {0x600F4}};
    CHECK(placed(power9_pvr, twice).empty());
    CHECK(placed(power9_pvr, twice, true) == Pmcs{6, 2, 1});
    CHECK(placed(power10_pvr, twice) == Pmcs{6, 1, 2});
}

TEST_CASE("a running event moves only if it must") {
    CHECK(placed(power8_pvr, {{0x4080}, {0x1E054}}, false, {1}) == Pmcs{1, 4});
    CHECK(placed(power8_pvr, {{0x4080}, {0x408C}, {0x100F8}}, false, {1, 2}) == Pmcs{3, 2, 1});
    CHECK(placed(power9_pvr, {{0x3E054}}, false, {4}) == Pmcs{4});
}

TEST_CASE("MMCRA has the SDAR mode, the encoded threshold and the branch filter") {
    CHECK(mmcra_for(power9_pvr, {{0x10050 | bit(50)}}) == bit(42));
    CHECK(mmcra_for(power9_pvr, {{0x10050 | bit(50)}, {0x600F4}}) == (bit(42) | bit(43)));
    CHECK(mmcra_for(power9_pvr, {{0x10050 | bit(50)}, {0x20150}}) == 1);
    CHECK(mmcra_for(power10_pvr, {{0x10150, 0x3FFFF}}) == (std::uint64_t{0x5FF} << 45 | bit(37) | 1));
    CHECK(mmcra_for(power10_pvr, {{0xD000000000010150}}) == (bit(30) | 1));
}

TEST_CASE("a generic name that the processor lacks is refused with Linux's errno") {
    const auto [pvr, event, outcome] = GENERATE(table<std::uint32_t, std::string, std::string>({
        {power8_pvr, "LLC-stores", "ok"},
        {power9_pvr, "LLC-stores", "EOPNOTSUPP"},
        {0x00800100, "LLC-stores", "EINVAL"},
        {0x00820100, "LLC-stores", "ok"},
        {power10_pvr, "stalled-cycles-backend", "EOPNOTSUPP"},
        {power8_pvr, "ref-cycles", "EOPNOTSUPP"},
        {power8_pvr, "dTLB-loads", "EOPNOTSUPP"},
        {power8_pvr, "dTLB-stores", "EINVAL"},
        {power8_pvr, "node-loads", "EINVAL"},
        {power8_pvr, "cycles:G", "EOPNOTSUPP"},
    }));
    CAPTURE(pvr, event);
    CHECK(PowerRig(PowerVariant{pvr}).open_outcome(event) == outcome);
}

TEST_CASE("an unknown processor is refused at the start") {
    const Scratch folder;
    const Finished run =
        run_perfcored({"--check", "--emulate", folder.write("power7.toml", PowerVariant{0x003F0201}.toml())});
    CHECK(run.status != 0);
    CHECK_THAT(run.output(), has_text("0x003f0201"));
}

}  // namespace perfcore::testing
