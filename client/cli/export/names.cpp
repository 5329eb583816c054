#include "client/cli/export/names.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "client/cli/counting/base_units.hpp"

namespace perfcore::cli::exporter {

Naming event_naming(std::string_view unit) {
    const BaseUnit to = base_unit_of(unit);
    const bool adds_up = to.base == "bytes" || to.base == "seconds" || to.base == "joules";
    if (!adds_up) return {"perfcore_events_total"};
    return {fmt::format("perfcore_event_{}_total", to.base), to.factor};
}

Naming metric_naming(std::string_view name, std::string_view unit) {
    const bool rate = unit.ends_with("/s");
    const BaseUnit to = base_unit_of(rate ? unit.substr(0, unit.size() - 2) : unit);
    Naming naming{"perfcore_metric_" + lower_case(name), to.factor};
    std::ranges::replace_if(naming.name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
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
