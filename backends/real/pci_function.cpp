#include "backends/real/pci_function.hpp"

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::real {
namespace {

std::vector<std::string> pci_addresses(const Roots& roots) {
    return list_folder(roots.sysfs / "bus/pci/devices");
}

}  // namespace

PciFunction PciFunction::named(const Roots& roots, const Setting& address) {
    std::string text = lower_case(address.text());
    if (std::ranges::count(text, ':') == 1) text.insert(0, "0000:");
    if (std::ranges::count(pci_addresses(roots), text) == 0) {
        address.reject_as_unmet(fmt::format(
            "there is no PCI device {}; give an address as 'lspci -D' prints it.", quote(address.text())));
    }
    return {roots, text};
}

std::optional<PciFunction> PciFunction::at(const Roots& roots, std::uint64_t physical) {
    for (const std::string& address : pci_addresses(roots)) {
        if (PciFunction function(roots, address); function.bar_at(physical)) return function;
    }
    return std::nullopt;
}

std::optional<PciFunction> PciFunction::behind_uio(const Roots& roots, const std::string& node) {
    for (const std::string& address : pci_addresses(roots)) {
        if (PciFunction function(roots, address); function.uio_node() == node) return function;
    }
    return std::nullopt;
}

DeviceFile PciFunction::door(const std::string& file) const {
    const auto driver = holder();
    return {.roots = roots_, .path = folder() / file, .host_pmu = driver ? driver->pmu : std::nullopt};
}

std::optional<bus::KernelHolder> PciFunction::holder() const {
    return bus::KernelHolder::of_device(roots_.sysfs, folder());
}

std::vector<PciFunction::Bar> PciFunction::memory_bars() const {
    constexpr unsigned most_bars = 6;
    constexpr std::uint64_t memory = 0x200;  // IORESOURCE_MEM

    std::istringstream lines(read_text(folder() / "resource").value_or(""));
    std::vector<Bar> bars;
    Range range;
    std::uint64_t flags = 0;
    for (unsigned index = 0; index < most_bars && lines >> std::hex >> range.first >> range.last >> flags;
         ++index) {
        if ((flags & memory) != 0 && range.first != 0) bars.push_back({index, range});
    }
    return bars;
}

std::optional<PciFunction::Bar> PciFunction::bar_at(std::uint64_t physical) const {
    for (const Bar& bar : memory_bars()) {
        if (bar.range.contains(Range::of(physical, 1))) return bar;
    }
    return std::nullopt;
}

std::optional<std::string> PciFunction::uio_node() const {
    const auto nodes = list_folder(folder() / "uio");
    if (nodes.empty()) return std::nullopt;
    return nodes.front();
}

}  // namespace perfcore::real
