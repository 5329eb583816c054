// Measures what perfcored costs, each figure beside its baseline.
//   bench-cost [MEASURE]...

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/ranges.h>

#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

struct Measure {
    std::string_view name;
    void (*take)();
};

constexpr std::array<Measure, 17> measures{{{"region", measure_region},
                                            {"host-read", measure_host_read},
                                            {"host-threads", measure_host_threads},
                                            {"host-stat", measure_host_stat},
                                            {"host-intervals", measure_host_intervals},
                                            {"large-rotation", measure_large_rotation},
                                            {"large-open", measure_large_open},
                                            {"round-trip", measure_round_trip},
                                            {"long-read", measure_long_read},
                                            {"page-read", measure_page_read},
                                            {"many-events", measure_many_events},
                                            {"many-clients", measure_many_clients},
                                            {"takeover", measure_takeover},
                                            {"slowdown", measure_slowdown},
                                            {"lateness", measure_lateness},
                                            {"wake-ups", measure_wake_ups},
                                            {"memory", measure_memory}}};

std::vector<Measure> chosen_by(std::span<char*> names) {
    if (names.empty()) return {measures.begin(), measures.end()};
    std::vector<Measure> chosen;
    for (const std::string_view name : names) {
        const auto* const found = std::ranges::find(measures, name, &Measure::name);
        if (found == measures.end()) {
            std::vector<std::string_view> known;
            for (const Measure& measure : measures) known.push_back(measure.name);
            throw Refusal(EINVAL, "There is no measure {}; choose among {}.", quote(name),
                          fmt::join(known, ", "));
        }
        chosen.push_back(*found);
    }
    return chosen;
}

}  // namespace
}  // namespace perfcore::bench

int main(int argc, char** argv) {
    using namespace perfcore::bench;
    try {
        const std::vector<Measure> chosen = chosen_by({argv + 1, argv + argc});
        perfcore::raise_descriptor_limit();  // for a thousand clients
        for (const Measure& measure : chosen) {
            pin(0, Place::ours);
            measure.take();
        }
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "bench-cost: %s\n", error.what());
        return EXIT_FAILURE;
    }
}
