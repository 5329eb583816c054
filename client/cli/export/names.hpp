#pragma once

// From perf's names and units to Prometheus's.

#include <string>
#include <string_view>

namespace perfcore::cli::exporter {

/// The name of a Prometheus metric, and what turns our value into its base unit.
struct Naming {
    std::string name;
    double factor = 1;
};

Naming event_naming(std::string_view unit);
Naming metric_naming(std::string_view name, std::string_view unit);

/// An event without its PMU: "read_hit" for `uncore_l3c_0/read_hit/`, "event=0x3c:u" for `cpu/event=0x3c/u`.
std::string event_label(std::string_view event);

}  // namespace perfcore::cli::exporter
