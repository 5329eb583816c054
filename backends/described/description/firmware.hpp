#pragma once

// How firmware announces a described device, and what Linux then calls it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"

namespace perfcore::described {

/// A description's `[firmware]`.
struct Firmware {
    std::vector<std::string> compatible;
    std::vector<std::string>
        not_compatible;  ///< A device with one of these is another, whatever else it lists.
    std::vector<std::string> acpi_ids;
    std::map<std::string, std::uint32_t> properties;  ///< for a guest's driver
    std::string note;                                 ///< for whoever reads what discovery has found
};

Firmware firmware_from(const Setting& file);

/// What tells one device from others of its description.
struct Whereabouts {
    int socket = 0;
    std::optional<std::uint64_t> address;
    std::vector<std::string> names_taken;
};

/// The text of `full_name`, such as "smmuv3_pmcg_{page}", if it makes a name.
const std::string& name_pattern_from(const Setting& pattern);
/// Nothing if the pattern is empty, or needs an address that is not known.
std::optional<std::string> name_from(const std::string& pattern, const Whereabouts& device);

}  // namespace perfcore::described
