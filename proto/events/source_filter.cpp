#include "proto/events/source_filter.hpp"

#include <limits>
#include <map>

#include "base/data/shipped.hpp"

namespace perfcore::data {
namespace {

/// By a PMU's name up to its number.
using FiltersByPrefix = std::map<std::string, SourceFilter, std::less<>>;

FiltersByPrefix shipped_filters() {
    FiltersByPrefix filters;
    for (const std::string& family : shipped_names("events/")) {
        const Setting file = shipped_file("events/" + family + ".toml");
        for (const Setting& product : file.tables("product")) {
            const auto sources =
                product.at("all_sources").integer(0, std::numeric_limits<std::int64_t>::max());
            for (const char* key : {"name", "formerly"}) {
                if (const Setting* name = product.find(key))
                    filters[name->text() + "_"] = {static_cast<std::uint64_t>(sources)};
            }
        }
    }
    return filters;
}

}  // namespace

SourceFilter source_filter_of(std::string_view pmu) {
    static const FiltersByPrefix filters = shipped_filters();
    const auto found = filters.find(pmu.substr(0, pmu.find_last_not_of("0123456789") + 1));
    return found != filters.end() ? found->second : SourceFilter{};
}

}  // namespace perfcore::data
