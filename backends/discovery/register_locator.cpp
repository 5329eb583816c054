#include "backends/discovery/register_locator.hpp"

#include <set>

#include "backends/discovery/little_endian.hpp"
#include "base/error.hpp"

namespace perfcore::discovery {
namespace {

constexpr std::size_t first_extended_capability = 0x100;

std::uint32_t capability_word(std::string_view config, std::size_t capability, std::size_t offset) {
    if (capability + offset + 4 > config.size()) {
        throw Refusal(EINVAL, "the capability at {:#x} runs past the {} bytes of configuration space",
                      capability, config.size());
    }
    return little_endian<std::uint32_t>(config, capability + offset);
}

// A DVSEC is a capability that a vendor defines: here the CXL consortium.
void read_dvsec(std::string_view config, std::size_t dvsec, std::vector<RegisterLocator::Entry>& entries) {
    constexpr std::uint32_t cxl_vendor = 0x1E98;
    constexpr std::uint32_t register_locator_id = 8;
    constexpr std::size_t header_bytes = 12;
    constexpr std::size_t entry_bytes = 8;
    const auto word = [&](std::size_t offset) { return capability_word(config, dvsec, offset); };
    if ((word(4) & 0xFFFF) != cxl_vendor || (word(8) & 0xFFFF) != register_locator_id) return;

    const std::size_t length = word(4) >> 20;
    if (length < header_bytes)
        throw Refusal(EINVAL, "the register locator at {:#x} has a length of only {}", dvsec, length);
    for (std::size_t entry = header_bytes; entry + entry_bytes <= length; entry += entry_bytes)
        entries.push_back({word(entry), word(entry + 4)});
}

void walk_capabilities(std::string_view config, std::vector<RegisterLocator::Entry>& entries) {
    constexpr std::uint32_t dvsec_id = 0x23;
    std::set<std::size_t> visited;
    for (std::size_t offset = first_extended_capability; offset != 0;) {
        if (offset < first_extended_capability)
            throw Refusal(EINVAL, "the list leads to {:#x}, which is outside the extended space", offset);
        if (!visited.insert(offset).second) throw Refusal(EINVAL, "the list loops back to {:#x}", offset);
        const std::uint32_t header = capability_word(config, offset, 0);
        if (header == 0xFFFF'FFFF)
            throw Refusal(EINVAL, "the capability at {:#x} reads all ones, as if the device were gone",
                          offset);
        if ((header & 0xFFFF) == dvsec_id) read_dvsec(config, offset, entries);
        offset = (header >> 20) & ~3U;  // the two low bits are reserved
    }
}

}  // namespace

RegisterLocator read_register_locator(std::string_view config) {
    RegisterLocator locator;
    try {
        walk_capabilities(config, locator.entries);
    } catch (const Refusal& damage) {
        locator.damage = damage.what();
    }
    return locator;
}

}  // namespace perfcore::discovery
