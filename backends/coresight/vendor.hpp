#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/driver/probe.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::coresight {

/// All that the architecture leaves to a vendor. Each starts from `generic_vendor` and replaces what differs.
struct Vendor {
    std::string name;
    std::vector<std::string> former_names;
    events::Catalog catalog;

    /// For PMEVFILTR or PMCCFILTR.
    std::function<std::uint32_t(const EventCode&)> filter;
    /// For PMEVFILT2R. Empty if the device has none.
    std::function<std::uint32_t(const EventCode&)> filter2;

    /// The most events a second: of the configs that the vendor knows, and of any other.
    std::map<std::uint64_t, std::uint64_t> peak_rates;
    std::uint64_t other_peak_rate = 0;
};

Vendor generic_vendor(const Probe& probe);
void adapt_to_nvidia(Vendor& vendor, std::uint32_t identity, const Probe& probe, Cpu first_cpu);

/// `stem` followed by the device's `index`, or else by the first number that no earlier PMU of that stem has.
std::string numbered(const std::string& stem, const Probe& probe);

}  // namespace perfcore::coresight
