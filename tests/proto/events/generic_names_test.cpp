#include "proto/events/generic_names.hpp"

#include <set>

#include "tests/support/catch.hpp"
#include "tests/support/sample_catalogs.hpp"

namespace perfcore::events {

TEST_CASE("Generic names have Linux's numbers") {
    const auto [name, expected] = GENERATE(table<std::string, std::string>({
        {"cycles", "cpu hardware 0x0"},
        {"cpu-cycles", "cpu hardware 0x0"},
        {"instructions", "cpu hardware 0x1"},
        {"branches", "cpu hardware 0x4"},
        {"branch-misses", "cpu hardware 0x5"},
        {"idle-cycles-frontend", "cpu hardware 0x7"},
        {"stalled-cycles-backend", "cpu hardware 0x8"},
        {"ref-cycles", "cpu hardware 0x9"},
        {"L1-dcache-loads", "cpu cache 0x0"},
        {"L1-dcache-load-misses", "cpu cache 0x10000"},
        {"l1d-miss", "cpu cache 0x10000"},
        {"L1-data-misses-write", "cpu cache 0x10100"},
        {"l1i-speculative-read-refs", "cpu cache 0x201"},
        {"LLC", "cpu cache 0x2"},
        {"L2-stores", "cpu cache 0x102"},
        {"dTLB-prefetch-misses", "cpu cache 0x10203"},
        {"Instruction-TLB-read-miss", "cpu cache 0x10004"},
        {"branch-load-misses", "cpu cache 0x10005"},
        {"node-stores", "cpu cache 0x106"},
        {"cpu-clock", "software 0x0 x1e-06 msec"},
        {"task-clock", "software 0x1 x1e-06 msec"},
        {"faults", "software 0x2"},
        {"cs", "software 0x3"},
        {"migrations", "software 0x4"},
        {"major-faults", "software 0x6"},
        {"dummy", "software 0x9"},
    }));
    CAPTURE(name);
    CHECK(describe(name, SampleCatalogs().all) == expected);
}

TEST_CASE("Near misses are not generic names") {
    const std::string name =
        GENERATE("", "Cycles", "l1-dcache-loads", "L1-icache-stores", "iTLB-prefetches", "LLC-",
                 "LLC-load-store", "LLC-miss-miss", "load-misses", "duration_time");
    CAPTURE(name);
    CHECK_FALSE(find_generic_name(name));
}

TEST_CASE("Each generic alias is its own main name and has its own code") {
    const SampleCatalogs machine;
    std::set<std::string> codes;
    for (const auto& aliases : {generic_cpu_aliases(), software_aliases()}) {
        for (const Alias& alias : aliases) {
            CHECK(find_generic_name(alias.name).value().names.front() == alias.name);
            codes.insert(describe(alias.name, machine.all));
        }
    }
    CHECK(codes.size() == 10 + 32 + 12);
}

}  // namespace perfcore::events
