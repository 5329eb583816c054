#pragma once

#include <cstdint>
#include <string_view>

namespace perfcore::data {

/// A filter with a bit for each source of traffic. Choosing none would count nothing, so it means all of
/// them.
struct SourceFilter {
    std::uint64_t all_sources = 0;

    std::uint64_t filled_in(std::uint64_t asked) const {
        return (asked & all_sources) != 0 ? asked : asked | all_sources;
    }
};

/// The filter in config1 of a PMU that is named after a `[[product]]` of config/events/. Any other PMU's has
/// no sources, and changes nothing.
SourceFilter source_filter_of(std::string_view pmu);

}  // namespace perfcore::data
