#include <set>
#include <sstream>

#include <fmt/format.h>

#include "backends/cxl/locator.hpp"
#include "backends/discovery/register_locator.hpp"
#include "backends/discovery/searches.hpp"
#include "base/error.hpp"
#include "base/text_file.hpp"

namespace perfcore::discovery {
namespace {

/// 0 for a BAR that is absent, unassigned or of I/O ports.
cxl::BarSizes memory_bars_of(const PciFunction& function) {
    constexpr std::uint64_t is_memory = 0x200;  // the kernel's IORESOURCE_MEM
    std::istringstream lines(read_whole(function.folder / "resource"));
    cxl::BarSizes sizes{};
    for (std::uint64_t& size : sizes) {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        std::uint64_t flags = 0;
        lines >> std::hex >> start >> end >> flags;
        if ((flags & is_memory) != 0 && start != 0 && end > start) size = end - start + 1;
    }
    return sizes;
}

/// The X of memX, which a device has only while the kernel's driver is bound to it.
std::optional<int> kernel_memdev_of(const PciFunction& function) {
    for (const std::string& name : list_folder(function.folder)) {
        if (!name.starts_with("mem")) continue;
        if (const auto number = number_in<int>(name.substr(3))) return number;
    }
    return std::nullopt;
}

void add_cpmus(const Survey& survey, const PciFunction& function, int memdev, Findings& findings) {
    constexpr std::size_t through_first_extended_header = 0x104;
    const RegisterLocator locator = read_register_locator(function.config(through_first_extended_header));
    const std::size_t found_before = findings.size();
    if (locator.damage) {
        findings.emplace_back(
            fmt::format("The capabilities of {} are refused: {}. Check the device and its firmware.",
                        function.address(), *locator.damage));
    }

    const cxl::BarSizes bars = memory_bars_of(function);
    std::set<std::pair<unsigned, std::uint64_t>> places;
    int index = 0;
    for (const auto& [low, high] : locator.entries) {
        std::optional<cxl::BlockLocation> block;
        try {
            block = cxl::locate_cpmu(low, high, bars);
        } catch (const Refusal& refusal) {
            findings.emplace_back(
                fmt::format("CPMU {} of {} is refused. {}", index++, function.address(), refusal.what()));
            continue;  // and not by testing `block`, which GCC 12 leaves uninitialised after a throw
        }
        if (!block) continue;

        Finding& finding = findings.emplace_back(fmt::format("CPMU {} of {}.", index, function.address()));
        finding.set_text("driver", "cxl");
        finding.set("memdev", std::to_string(memdev));
        finding.set("index", std::to_string(index++));
        finding.set_socket(survey.socket_beside(function.folder));
        finding.set("bus", fmt::format(R"({{ type = "pci", device = {}, bar = {}, offset = {:#x} }})",
                                       toml_string(function.address()), block->bar, block->offset));
        if (locator.damage) finding.withhold("It comes from a damaged list; confirm its place before use.");
        if (!places.emplace(block->bar, block->offset).second)
            finding.withhold("An earlier entry has the same place; check the firmware.");
        if (const auto holder = survey.holder_of(function.folder))
            finding.withhold(*holder +
                             " To map registers that a driver has claimed, most kernels must be booted with "
                             "iomem=relaxed.");
    }
    if (findings.size() == found_before)
        findings.emplace_back(fmt::format("{} lists no CPMU.", function.address()));
}

}  // namespace

Findings find_cxl(const Survey& survey) {
    // Reading configuration space wakes a sleeping device, so no other class is searched.
    constexpr std::uint64_t memory_device_class = 0x05'0210;
    std::vector<PciFunction> devices;
    std::set<int> kernel_memdevs;
    for (const PciFunction& function : survey.pci_functions()) {
        if (function.id("class") != memory_device_class) continue;
        devices.push_back(function);
        if (const auto memdev = kernel_memdev_of(function)) kernel_memdevs.insert(*memdev);
    }
    if (devices.empty()) return {Finding("None: there is no CXL memory device.")};

    Findings findings;
    int unused = 0;
    for (const PciFunction& device : devices) {
        while (kernel_memdevs.contains(unused)) ++unused;
        const auto memdev = kernel_memdev_of(device);
        try {
            add_cpmus(survey, device, memdev ? *memdev : unused++, findings);
        } catch (const Refusal& refusal) {
            findings.emplace_back(refusal.what());
        }
    }
    return findings;
}

}  // namespace perfcore::discovery
