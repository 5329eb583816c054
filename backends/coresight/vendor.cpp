#include "backends/coresight/vendor.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/data/shipped.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore::coresight {
namespace {

/// What stands between the prefix and the number in a generic PMU's name.
std::string node_name(const Probe& probe) {
    const Setting* node = probe.device.find("node");
    if (node == nullptr) return "";

    const std::vector<std::string> types{"mc", "smmu", "pcie", "cache", "acpi"};
    const std::string& type = types[node->choice(types)];
    if (type != "acpi") return type + "_";

    const Setting& hid = probe.device.at("hid");
    if (hid.text().empty() ||
        !std::ranges::all_of(hid.text(), [](unsigned char c) { return std::isalnum(c) != 0; }))
        hid.reject("give the device's _HID in letters and digits, like \"ARMHC500\".");
    return fmt::format("acpi_{}_", hid.text());
}

}  // namespace

std::string numbered(const std::string& stem, const Probe& probe) {
    if (const Setting* index = probe.device.find("index"))
        return stem + std::to_string(index->integer(0, 0xFFFF'FFFF));
    if (probe.follows_unnamed) {
        probe.device.reject_as_unmet(
            "an earlier device is missing, whose number this one might be given; give it an index.");
    }
    int next = 0;
    while (std::ranges::count(probe.names_taken, stem + std::to_string(next)) > 0) ++next;
    return stem + std::to_string(next);
}

Vendor generic_vendor(const Probe& probe) {
    const std::string prefix = "arm_cspmu_";
    const std::string name = numbered(prefix + node_name(probe), probe);
    return {.name = name,
            .former_names = {"arm_system_pmu_" + name.substr(prefix.size())},
            .catalog = data::catalog_from(data::shipped_file("events/coresight.toml")),
            .filter = [](const EventCode& code) { return static_cast<std::uint32_t>(code.config[1]); },
            .filter2 = [](const EventCode& code) { return static_cast<std::uint32_t>(code.config[2]); },
            // An event of which nothing is known may count the bytes of a fast link.
            .other_peak_rate = 1'100'000'000'000};
}

}  // namespace perfcore::coresight
