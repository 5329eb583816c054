// Runs a loop of a known number of instructions.
//   test-known-loop INSTRUCTIONS           only runs it
//   test-known-loop INSTRUCTIONS EVENT...  counts it as a region, and prints JSON

#include <cstdio>
#include <cstdlib>

#include <fmt/ranges.h>

#include "perfcore/region.hpp"

namespace {

using perfcore::client::RegionCount;

void run_instructions(std::uint64_t instructions) {
    std::uint64_t rounds = instructions / 2;
#ifdef __aarch64__
    asm volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#else
    while (--rounds > 0) asm volatile("" : "+r"(rounds));
#endif
}

std::string json_of(const std::vector<RegionCount>& counts) {
    std::vector<std::string> objects;
    for (const RegionCount& count : counts) {
        objects.push_back(fmt::format(R"({{"value":{},"enabled":{},"running":{},"scaled":{}}})", count.value,
                                      count.time_enabled.count(), count.time_running.count(),
                                      count.scaled ? std::to_string(*count.scaled) : "null"));
    }
    return fmt::format("[{}]", fmt::join(objects, ","));
}

}  // namespace

int main(int argc, char** argv) try {
    const std::uint64_t instructions = std::stoull(argv[1]);
    if (argc == 2) {
        run_instructions(instructions);
        return EXIT_SUCCESS;
    }
    perfcore::client::RegionCounter counter({argv + 2, argv + argc});
    std::vector<RegionCount> first(counter.size());
    std::vector<RegionCount> second(counter.size());
    std::vector<RegionCount> third(counter.size());
    run_instructions(instructions);  // This and the last are outside the region.
    {
        const auto region = counter.measure();
        counter.read(first);
        run_instructions(instructions);
        counter.read(second);
        counter.read(third);
    }
    run_instructions(instructions);
    fmt::print(R"({{"rdpmc":{},"within":[{},{},{}],"after":{}}})"
               "\n",
               counter.has_rdpmc(), json_of(first), json_of(second), json_of(third), json_of(counter.read()));
    return EXIT_SUCCESS;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
