#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace perfcore::cli {

/// A number in `unit`, times `factor`, is in `base`.
struct BaseUnit {
    std::string_view unit;
    std::string_view base;  ///< empty if the unit is not known
    double factor;
};

inline BaseUnit base_unit_of(std::string_view unit) {
    static constexpr auto conversions = std::to_array<BaseUnit>({
        {"B", "bytes", 1},         {"bytes", "bytes", 1},     {"Bytes", "bytes", 1},
        {"kB", "bytes", 1e3},      {"KB", "bytes", 1e3},      {"MB", "bytes", 1e6},
        {"GB", "bytes", 1e9},      {"TB", "bytes", 1e12},     {"KiB", "bytes", 0x1p10},
        {"MiB", "bytes", 0x1p20},  {"GiB", "bytes", 0x1p30},  {"TiB", "bytes", 0x1p40},
        {"s", "seconds", 1},       {"sec", "seconds", 1},     {"seconds", "seconds", 1},
        {"ms", "seconds", 1e-3},   {"msec", "seconds", 1e-3}, {"us", "seconds", 1e-6},
        {"usec", "seconds", 1e-6}, {"ns", "seconds", 1e-9},   {"nsec", "seconds", 1e-9},
        {"J", "joules", 1},        {"Joules", "joules", 1},   {"W", "watts", 1},
        {"Hz", "hertz", 1},        {"kHz", "hertz", 1e3},     {"MHz", "hertz", 1e6},
        {"GHz", "hertz", 1e9},     {"%", "ratio", 1e-2},
    });

    if (unit.starts_with("percent")) return {unit, "ratio", 1e-2};  // as in Arm's "percent of slots"
    const auto* found = std::ranges::find(conversions, unit, &BaseUnit::unit);
    return found != conversions.end() ? *found : BaseUnit{unit, "", 1};
}

}  // namespace perfcore::cli
