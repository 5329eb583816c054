#include "backends/discovery/survey.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include <fmt/format.h>

#include "backends/bus/kernel_holder.hpp"
#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/number.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::discovery {

std::string read_whole(const std::filesystem::path& file) {
    const FileDescriptor fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    std::string bytes;
    std::array<char, 4096> page{};
    ssize_t length = -1;
    while (fd && (length = read(fd.get(), page.data(), page.size())) > 0)
        bytes.append(page.data(), static_cast<std::size_t>(length));
    if (length == 0) return bytes;
    const int code = errno;
    throw Refusal(code, "Cannot read {} ({}); {}.", quote(file.native()), errno_text(code),
                  code == EACCES || code == EPERM ? "run perfcored --discover as root"
                                                  : "check the mount and the kernel's log");
}

std::optional<std::uint64_t> hexadecimal(std::string_view text) {
    if (text.starts_with("0x")) text.remove_prefix(2);
    return number_in<std::uint64_t>(text, 16);
}

std::uint64_t PciFunction::id(const char* name) const {
    return hexadecimal(read_text(folder / name).value_or("")).value_or(0);
}

std::string PciFunction::config(std::size_t needed) const {
    constexpr std::size_t unprivileged_bytes = 64;
    std::string bytes = read_whole(folder / "config");
    if (bytes.size() >= needed) return bytes;
    throw Refusal(EIO, "Only {} bytes of the configuration space of {} can be read; {}.", bytes.size(),
                  address(),
                  bytes.size() == unprivileged_bytes
                      ? "run perfcored --discover as root, with CAP_SYS_ADMIN"
                      : "check that the firmware gives the kernel extended configuration space (MCFG)");
}

Survey::Survey(Sources sources) : sources_(std::move(sources)), machine_(sources_.sysfs, sources_.proc) {
    for (const std::string& name : list_folder(sources_.sysfs / "devices/system/cpu")) {
        if (!name.starts_with("cpu")) continue;
        if (const auto cpu = number_in<int>(name.substr(3))) present_cpus_.push_back(Cpu{*cpu});
    }
    std::ranges::sort(present_cpus_);
    const auto pci = sources_.sysfs / "bus/pci/devices";
    for (const std::string& address : list_folder(pci)) pci_functions_.push_back({pci / address});
}

std::filesystem::path Survey::folder_of(Cpu cpu) const {
    return sources_.sysfs / fmt::format("devices/system/cpu/cpu{}", cpu);
}

std::set<int> Survey::sockets_of(std::span<const Cpu> cpus) const {
    std::set<int> sockets;
    for (const Cpu cpu : cpus) {
        if (std::ranges::binary_search(machine_.cpus(), cpu)) sockets.insert(machine_.socket_of(cpu));
    }
    return sockets;
}

std::optional<int> Survey::only_socket_of(std::span<const Cpu> cpus) const {
    const std::set<int> sockets = sockets_of(cpus);
    return sockets.size() == 1 ? std::optional(*sockets.begin()) : std::nullopt;
}

std::optional<int> Survey::socket_beside(const std::filesystem::path& device) const {
    const int node = read_number<int>(device / "numa_node").value_or(-1);
    if (node < 0) return only_socket_of(machine_.cpus());
    const std::string cpus =
        read_text(sources_.sysfs / fmt::format("devices/system/node/node{}/cpulist", node)).value_or("");
    return cpus.empty() ? std::nullopt : only_socket_of(parse_cpu_list(cpus));
}

// A device is at the first range of its _CRS, which only the kernel can evaluate. The kernel lists the ranges
// under the device's name, but in order of address, so the first is known only if it is the only one.
std::uint64_t Survey::address_of_acpi_device(const std::string& device) const {
    const auto iomem = sources_.proc / "iomem";
    std::set<std::uint64_t> starts;
    std::istringstream lines(read_whole(iomem));
    for (std::string line; std::getline(lines, line);) {
        if (!line.ends_with(" : " + device)) continue;
        if (const auto start = hexadecimal(trimmed(line.substr(0, line.find('-'))))) starts.insert(*start);
    }
    if (starts.contains(0)) {
        throw Refusal(EPERM, "{} hides its addresses; run perfcored --discover as root, with CAP_SYS_ADMIN.",
                      quote(iomem.native()));
    }
    if (starts.size() != 1 || *starts.begin() >> 56 != 0) {
        throw Refusal(ENOENT,
                      "{} does not give it one address; take the first memory range of its _CRS from "
                      "the firmware's tables (acpidump, then iasl -d).",
                      quote(iomem.native()));
    }
    return *starts.begin();
}

std::optional<std::string> Survey::holder_of_pmus(const std::vector<std::string>& globs) const {
    const auto holder = bus::KernelHolder::of_pmu(sources_.sysfs, globs);
    if (!holder) return std::nullopt;
    return fmt::format("The kernel's driver holds it; {}.", holder->remedies());
}

std::optional<std::string> Survey::holder_of(const std::filesystem::path& device) const {
    const auto holder = bus::KernelHolder::of_device(sources_.sysfs, device);
    if (!holder || holder->serves_user_space()) return std::nullopt;
    return fmt::format("The kernel's driver {} holds {}; {}.", quote(holder->driver),
                       device.filename().native(), holder->remedies());
}

}  // namespace perfcore::discovery
