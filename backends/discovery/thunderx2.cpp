#include <array>
#include <set>

#include <fmt/format.h>

#include "backends/discovery/searches.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::discovery {
namespace {

struct Thunderx2Block {
    std::string_view acpi_id;
    std::string_view name;
};
constexpr std::string_view thunderx2_socket_id = "CAV901C";
constexpr std::array<Thunderx2Block, 3> thunderx2_blocks{
    {{"CAV901D", "l3c"}, {"CAV901F", "dmc"}, {"CAV901E", "ccpi2"}}};

/// The entries of `folder` that are named as sysfs names ACPI devices with this id, like CAV901D:00.
std::vector<std::string> acpi_devices_in(const std::filesystem::path& folder, std::string_view id) {
    std::vector<std::string> names = list_folder(folder);
    std::erase_if(names, [&](const std::string& name) { return name.substr(0, name.find(':')) != id; });
    return names;
}

// Linux's driver goes by the parent's NUMA node. But sysfs shows a platform device's node only if it had one
// when it was added, and ACPI gives it one just afterwards. So the parent's is usually hidden, while a block,
// which is added later and inherits it, shows it.
std::optional<int> socket_of_block(const Survey& survey, const std::filesystem::path& parent,
                                   const std::string& block) {
    const bool parent_shows_node = read_text(parent / "physical_node/numa_node").has_value();
    return survey.socket_beside((parent_shows_node ? parent : parent / block) / "physical_node");
}

}  // namespace

Findings find_thunderx2(const Survey& survey) {
    const auto acpi = survey.sources().sysfs / "bus/acpi/devices";
    const auto holder = survey.holder_of_pmus({"uncore_l3c_*", "uncore_dmc_*", "uncore_ccpi2_*"});
    Findings findings;
    std::set<std::pair<std::string_view, int>> named;
    for (const std::string& parent : acpi_devices_in(acpi, thunderx2_socket_id)) {
        for (const Thunderx2Block& block : thunderx2_blocks) {
            for (const std::string& device : acpi_devices_in(acpi / parent, block.acpi_id)) {
                const auto socket = socket_of_block(survey, acpi / parent, device);
                Finding& finding =
                    findings.emplace_back(fmt::format("ACPI device {}, under {}.", device, parent));
                finding.set_text("driver", "thunderx2");
                finding.set_text("block", block.name);
                finding.set_socket(socket);
                try {
                    finding.set_devmem_bus(survey.address_of_acpi_device(device));
                } catch (const Refusal& refusal) {
                    finding.set_devmem_bus(std::nullopt);
                    finding.withhold(refusal.what());
                }
                if (socket && !named.emplace(block.name, *socket).second)
                    finding.withhold("Its socket has such a block already; check the socket of each.");
                if (holder) finding.withhold(*holder);
            }
        }
    }
    if (findings.empty())
        findings.emplace_back(
            fmt::format("None: the firmware has no blocks under an ACPI device {}.", thunderx2_socket_id));
    return findings;
}

}  // namespace perfcore::discovery
