#include "backends/real/iomem.hpp"

#include <fstream>
#include <sstream>
#include <vector>

namespace perfcore::real {
namespace {

struct IomemEntry {
    std::size_t indent = 0;
    Range range;
    std::string name;

    bool is_hidden() const { return range == Range{0, 0}; }
};

// Lines like "  febf8000-febfbfff : 0000:00:01.0", each indented under the range that holds it.
std::vector<IomemEntry> read_iomem(const Roots& roots) {
    std::vector<IomemEntry> entries;
    std::ifstream file(roots.proc / "iomem");
    for (std::string line; std::getline(file, line);) {
        IomemEntry entry{.indent = line.find_first_not_of(' ')};
        std::istringstream fields(line);
        char separator = 0;
        fields >> std::hex >> entry.range.first >> separator >> entry.range.last >> separator >> std::ws;
        if (std::getline(fields, entry.name)) entries.push_back(std::move(entry));
    }
    return entries;
}

// An entry of a device that is not on PCI begins with the device's name.
std::optional<std::filesystem::path> fixed_device_of(const Roots& roots, const IomemEntry& entry) {
    for (const char* bus : {"platform", "amba"}) {
        auto folder = roots.sysfs / "bus" / bus / "devices" / entry.name.substr(0, entry.name.find(' '));
        if (std::error_code ignored; std::filesystem::exists(folder, ignored)) return folder;
    }
    return std::nullopt;
}

}  // namespace

std::optional<bus::KernelHolder> kernel_driver_of(const PciFunction& function) {
    auto holder = function.holder();
    if (holder && holder->serves_user_space()) holder.reset();
    return holder;
}

KernelUse kernel_use_of(const Roots& roots, Range physical, const std::optional<PciFunction>& function) {
    KernelUse use{.holder = function ? kernel_driver_of(*function) : std::nullopt};
    constexpr std::size_t outside = std::string::npos;
    std::size_t device_indent = outside;
    for (const IomemEntry& entry : read_iomem(roots)) {
        if (entry.indent <= device_indent) device_indent = outside;
        if (!entry.is_hidden() && !entry.range.overlaps(physical)) continue;

        if (function && entry.name == function->address()) {
            device_indent = entry.indent;
        } else if (const auto device = entry.is_hidden() ? std::nullopt : fixed_device_of(roots, entry)) {
            device_indent = entry.indent;
            // Some drivers, such as arm-cmn, map their registers without claiming them.
            const auto holder = bus::KernelHolder::of_device(roots.sysfs, *device);
            if (holder && !holder->serves_user_space()) use.holder = holder;
        } else if (device_indent != outside) {
            if (!use.holder) use.holder = bus::KernelHolder{.driver = entry.name};
        } else if (!entry.is_hidden() && entry.name.starts_with("System RAM")) {
            use.is_ram = true;
        }
    }
    return use;
}

}  // namespace perfcore::real
