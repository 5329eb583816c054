#include "client/cli/export/names.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"

namespace perfcore::cli::exporter {
namespace {

struct Conversion {
    std::string_view unit;
    std::string_view base;
    double factor;
};

constexpr auto conversions = std::to_array<Conversion>({
    {"B", "bytes", 1},         {"bytes", "bytes", 1},    {"Bytes", "bytes", 1},     {"kB", "bytes", 1e3},
    {"KB", "bytes", 1e3},      {"MB", "bytes", 1e6},     {"GB", "bytes", 1e9},      {"TB", "bytes", 1e12},
    {"KiB", "bytes", 0x1p10},  {"MiB", "bytes", 0x1p20}, {"GiB", "bytes", 0x1p30},  {"TiB", "bytes", 0x1p40},
    {"s", "seconds", 1},       {"sec", "seconds", 1},    {"seconds", "seconds", 1}, {"ms", "seconds", 1e-3},
    {"msec", "seconds", 1e-3}, {"us", "seconds", 1e-6},  {"usec", "seconds", 1e-6}, {"ns", "seconds", 1e-9},
    {"nsec", "seconds", 1e-9}, {"J", "joules", 1},       {"Joules", "joules", 1},   {"W", "watts", 1},
    {"Hz", "hertz", 1},        {"kHz", "hertz", 1e3},    {"MHz", "hertz", 1e6},     {"GHz", "hertz", 1e9},
    {"%", "ratio", 1e-2},
});

/// For a unit that has no conversion, an empty base.
Conversion conversion_of(std::string_view unit) {
    const auto* found = std::ranges::find(conversions, unit, &Conversion::unit);
    return found != conversions.end() ? *found : Conversion{unit, "", 1};
}

}  // namespace

Naming event_naming(std::string_view unit) {
    const Conversion to = conversion_of(unit);
    const bool adds_up = to.base == "bytes" || to.base == "seconds" || to.base == "joules";
    if (!adds_up) return {"perfcore_events_total"};
    return {fmt::format("perfcore_event_{}_total", to.base), to.factor};
}

Naming metric_naming(std::string_view name, std::string_view unit) {
    const bool rate = unit.ends_with("/s");
    const Conversion to = conversion_of(rate ? unit.substr(0, unit.size() - 2) : unit);
    Naming naming{"perfcore_metric_" + lower_case(name), to.factor};
    if (to.base.empty() && !to.unit.empty()) return naming;
    const std::string suffix =
        fmt::format("{}{}{}", to.base.empty() ? "" : "_", to.base, rate ? "_per_second" : "");
    if (!naming.name.ends_with(suffix)) naming.name += suffix;
    return naming;
}

std::string event_label(std::string_view event) {
    const auto open = event.find('/');
    if (open == std::string_view::npos || event.find(':') < open) return std::string(event);  // a tracepoint
    const auto close = event.rfind('/');
    const auto terms = close > open + 1 ? event.substr(open + 1, close - open - 1) : "config=0";
    const auto modifiers = event.substr(close + 1);
    return fmt::format("{}{}{}", terms, modifiers.empty() ? "" : ":", modifiers);
}

}  // namespace perfcore::cli::exporter
