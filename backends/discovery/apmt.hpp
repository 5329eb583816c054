#pragma once

// ACPI's Arm Performance Monitoring Unit Table, laid out as in Linux 6.12's actbl2.h.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfcore::discovery {

struct ApmtNode {
    enum class Type : std::uint8_t { memory_controller, smmu, pcie_root, acpi_device, cpu_cache };

    std::uint32_t id = 0;
    Type type{};      ///< may be none of the above
    std::string hid;  ///< of an ACPI device, as is `uid`
    std::uint32_t uid = 0;
    std::uint64_t page0 = 0;
    std::optional<std::uint64_t> page1;
    bool atomic = false;
    /// The _UID of a processor, or of a container of them.
    std::uint32_t affinity = 0;
    bool affinity_is_container = false;
    std::uint32_t identity = 0;  ///< 0 leaves it to PMIIDR
};

struct Apmt {
    /// Those that come before any damage.
    std::vector<ApmtNode> nodes;
    /// Why the table cannot be trusted, as a clause.
    std::optional<std::string> damage;
};

Apmt parse_apmt(std::string_view table);

}  // namespace perfcore::discovery
