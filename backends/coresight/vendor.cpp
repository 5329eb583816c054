#include "backends/coresight/vendor.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "backends/data/event_table.hpp"
#include "backends/data/shipped.hpp"

namespace perfcore::coresight {
namespace {

/// What follows the prefix in a generic PMU's name.
std::string node_name(const Probe& probe) {
    const Setting* node = probe.device.find("node");
    if (node == nullptr) return fmt::format("{}", index_of(probe));

    const std::vector<std::string> types{"mc", "smmu", "pcie", "cache", "acpi"};
    const std::string& type = types[node->choice(types)];
    if (type != "acpi") return fmt::format("{}_{}", type, index_of(probe));

    const Setting& hid = probe.device.at("hid");
    if (hid.text().empty() ||
        !std::ranges::all_of(hid.text(), [](unsigned char c) { return std::isalnum(c) != 0; }))
        hid.reject("give the device's _HID in letters and digits, like \"ARMHC500\".");
    return fmt::format("acpi_{}_{}", hid.text(), index_of(probe));
}

}  // namespace

std::int64_t index_of(const Probe& probe) {
    const Setting* index = probe.device.find("index");
    return index != nullptr ? index->integer(0, 0xFFFF'FFFF) : 0;
}

Vendor generic_vendor(const Probe& probe) {
    const std::string node = node_name(probe);
    return {.name = "arm_cspmu_" + node,
            .former_names = {"arm_system_pmu_" + node},
            .catalog = data::catalog_from(data::shipped_file("events/coresight.toml")),
            .filter = [](const EventCode& code) { return static_cast<std::uint32_t>(code.config[1]); },
            .filter2 = [](const EventCode& code) { return static_cast<std::uint32_t>(code.config[2]); },
            // An event of which nothing is known may count the bytes of a fast link.
            .other_peak_rate = 1'100'000'000'000};
}

}  // namespace perfcore::coresight
