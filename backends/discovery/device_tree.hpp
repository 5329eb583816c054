#pragma once

// A node of the device tree, as sysfs shows it: a folder with a file for each property.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace perfcore::discovery {

/// Empty if there is no such node.
std::vector<std::string> compatibles_of(const std::filesystem::path& node);

struct PhysicalRange {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
};

/// The entries of its `reg`, translated through every bus above it. Refuses if one cannot be.
std::vector<PhysicalRange> ranges_of(const std::filesystem::path& node);

}  // namespace perfcore::discovery
