#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <numeric>
#include <string>

#include "backends/discovery/discovery.hpp"
#include "tests/support/scratch.hpp"

namespace perfcore::testing {

/// Stores the low `width` bytes of `value`, least significant first.
inline void poke(std::string& bytes, std::size_t offset, std::uint64_t value, std::size_t width) {
    for (std::size_t i = 0; i < width; ++i) bytes.at(offset + i) = static_cast<char>(value >> (8 * i));
}

/// Makes an ACPI table's length and checksum right.
inline std::string sealed(std::string table) {
    poke(table, 4, table.size(), 4);
    table.at(9) = 0;
    table.at(9) = static_cast<char>(-std::accumulate(table.begin(), table.end(), 0));
    return table;
}

/// The parts of /sys and /proc that discovery reads.
class FakeFirmware {
public:
    using Files = std::map<std::string, std::string>;

    /// `sockets` has each online CPU's.
    FakeFirmware(const std::string& online, const std::map<int, int>& sockets) {
        write("sys/devices/system/cpu", {{"online", online + "\n"}});
        for (const auto& [cpu, socket] : sockets)
            write(cpu_folder(cpu), {{"topology/physical_package_id", fmt::format("{}\n", socket)}});
    }

    static std::string cpu_folder(int cpu) { return fmt::format("sys/devices/system/cpu/cpu{}", cpu); }
    static std::string pci_folder(const std::string& address) { return "sys/bus/pci/devices/" + address; }
    const std::filesystem::path& root() const { return scratch_.root(); }

    void write(const std::filesystem::path& folder, const Files& files) const {
        for (const auto& [name, bytes] : files) scratch_.write(folder / name, bytes);
    }
    void link(const std::filesystem::path& name, const std::filesystem::path& target) const {
        std::filesystem::create_directories((root() / name).parent_path());
        std::filesystem::create_symlink(root() / target, root() / name);
    }

    /// The ACPI processor container `uid`, inside container 100. A processor's _UID is 1000 more than its
    /// CPU.
    void add_container(int uid, std::initializer_list<int> cpus) const {
        const std::string all = "sys/devices/LNXSYSTM:00/ACPI0010:ff";
        const std::string container = fmt::format("{}/ACPI0010:{:02x}", all, uid);
        write(all, {{"hid", "ACPI0010\n"}, {"uid", "100\n"}});
        write(container, {{"hid", "ACPI0010\n"}, {"uid", fmt::format("{}\n", uid)}});
        for (const int cpu : cpus) {
            const std::string processor = fmt::format("{}/ACPI0007:{:02x}", container, cpu);
            write(processor, {{"hid", "ACPI0007\n"}, {"uid", fmt::format("{}\n", 1000 + cpu)}});
            link(cpu_folder(cpu) + "/firmware_node", processor);
        }
    }
    void set_apmt(const std::string& table) const { write("sys/firmware/acpi/tables", {{"APMT", table}}); }
    void add_node(int node, const std::string& cpus) const {
        write(fmt::format("sys/devices/system/node/node{}", node), {{"cpulist", cpus + "\n"}});
    }
    void add_kernel_pmu(const std::string& name) const {
        write("sys/bus/event_source/devices/" + name, {{"type", "12\n"}});
    }
    void load_module(const std::string& name) const {
        write("sys/module/" + name, {{"initstate", "live\n"}});
    }
    void bind(const std::string& address, const std::string& driver) const {
        link(pci_folder(address) + "/driver", "sys/bus/pci/drivers/" + driver);
        write("sys/bus/pci/drivers/" + driver, {{"unbind", ""}});
    }

    /// Its BAR 0 has 64 KiB, BAR 2 has 1 MiB, and BAR 4 is of I/O ports.
    void add_cxl_device(const std::string& address, const std::string& config, int node = -1) const {
        write(pci_folder(address), {{"class", "0x050210\n"},
                                    {"config", config},
                                    {"numa_node", fmt::format("{}\n", node)},
                                    {"resource",
                                     "0x00000000fe800000 0x00000000fe80ffff 0x0000000000140204\n"
                                     "0x0000000000000000 0x0000000000000000 0x0000000000000000\n"
                                     "0x0000380000000000 0x00003800000fffff 0x000000000014220c\n"
                                     "0x0000000000000000 0x0000000000000000 0x0000000000000000\n"
                                     "0x000000000000c000 0x000000000000cfff 0x0000000000040101\n"
                                     "0x0000000000000000 0x0000000000000000 0x0000000000000000\n"}});
    }

    std::string report() const { return discovery::report({root() / "sys", root() / "proc", cpuid}); }

    std::optional<discovery::Cpuid> cpuid;

private:
    Scratch scratch_;
};

}  // namespace perfcore::testing
