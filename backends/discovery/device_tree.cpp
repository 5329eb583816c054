#include "backends/discovery/device_tree.hpp"

#include <algorithm>

#include "backends/discovery/survey.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::discovery {
namespace {

namespace fs = std::filesystem;

bool has_property(const fs::path& node, const char* name) {
    std::error_code absent;
    return fs::exists(node / name, absent);
}

/// Cuts a property into entries, whose numbers take so many big-endian cells each.
std::vector<std::vector<std::uint64_t>> entries_of(const fs::path& property,
                                                   const std::vector<std::uint64_t>& cells) {
    const std::string bytes = read_whole(property);
    std::vector<std::vector<std::uint64_t>> entries;
    for (std::string_view rest = bytes; !rest.empty();) {
        auto& entry = entries.emplace_back();
        for (const std::uint64_t count : cells) {
            if (count < 1 || count > 2 || rest.size() < 4 * count)
                throw Refusal(EIO, "{} is not a list of 32-bit or 64-bit numbers; check the device tree.",
                              quote(property.native()));
            std::uint64_t& number = entry.emplace_back();
            for (const char byte : rest.substr(0, 4 * count))
                number = (number << 8U) | static_cast<std::uint8_t>(byte);
            rest.remove_prefix(4 * count);
        }
    }
    return entries;
}

/// How many cells a bus gives its children's addresses and sizes. The defaults are the specification's.
std::uint64_t cells_of(const fs::path& bus, const char* name, std::uint64_t usual) {
    const auto entries =
        has_property(bus, name) ? entries_of(bus / name, {1}) : decltype(entries_of({}, {})){};
    return entries.empty() ? usual : entries.front().front();
}
std::uint64_t address_cells(const fs::path& bus) { return cells_of(bus, "#address-cells", 2); }
std::uint64_t size_cells(const fs::path& bus) { return cells_of(bus, "#size-cells", 1); }

std::uint64_t translated(std::uint64_t address, const fs::path& bus) {
    const bool is_root = bus.filename() == "base" && bus.parent_path().filename() == "devicetree";
    if (is_root) return address;
    if (has_property(bus, "ranges")) {
        const auto windows = entries_of(
            bus / "ranges", {address_cells(bus), address_cells(bus.parent_path()), size_cells(bus)});
        if (windows.empty()) return translated(address, bus.parent_path());
        for (const auto& window : windows) {
            if (address - window[0] < window[2])
                return translated(address - window[0] + window[1], bus.parent_path());
        }
    }
    throw Refusal(ENOENT, "The bus {} does not map its address {:#x} into memory; check the device tree.",
                  quote(bus.native()), address);
}

}  // namespace

std::vector<std::string> compatibles_of(const fs::path& node) {
    if (!has_property(node, "compatible")) return {};
    const std::string list = read_whole(node / "compatible");
    const auto names = split_at('\0', list);
    return {names.begin(), names.end()};
}

std::vector<PhysicalRange> ranges_of(const fs::path& node) {
    std::error_code gone;
    const fs::path bus = fs::canonical(node, gone).parent_path();
    std::vector<PhysicalRange> ranges;
    for (const auto& entry : entries_of(node / "reg", {address_cells(bus), size_cells(bus)}))
        ranges.push_back({translated(entry[0], bus), entry[1]});
    return ranges;
}

}  // namespace perfcore::discovery
