#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/host/host_machine.hpp"

namespace perfcore::discovery {

/// What CPUID says of an x86 processor.
struct Cpuid {
    std::string vendor;
    std::uint32_t signature = 0;  ///< EAX of leaf 1: the family, model and stepping
    bool under_hypervisor = false;
};

/// All that discovery looks at. Tests put fakes here.
struct Sources {
    std::filesystem::path sysfs;
    std::filesystem::path proc;
    std::optional<Cpuid> cpuid;          ///< nothing on other architectures
    std::filesystem::path descriptions;  ///< a folder of those to look for beside the shipped ones
};

/// The whole of a file of any kind. Refuses with the cause and the remedy.
std::string read_whole(const std::filesystem::path& file);

/// The number that is the whole of `text`, with or without 0x.
std::optional<std::uint64_t> hexadecimal(std::string_view text);

/// A PCI function, as sysfs shows it.
struct PciFunction {
    std::filesystem::path folder;

    /// "0000:00:03.0"
    std::string address() const { return folder.filename(); }
    /// `vendor`, `device` or `class`, which cost no access to the function. 0 if it is gone.
    std::uint64_t id(const char* name) const;
    /// Its configuration space. Refuses if that is shorter than `needed`.
    std::string config(std::size_t needed) const;
};

/// What every search needs to know of the machine.
class Survey {
public:
    explicit Survey(Sources sources);

    const Sources& sources() const { return sources_; }
    const std::vector<PciFunction>& pci_functions() const { return pci_functions_; }

    const Machine& machine() const { return machine_; }
    /// Online or not, in ascending order.
    const std::vector<Cpu>& present_cpus() const { return present_cpus_; }
    std::filesystem::path folder_of(Cpu cpu) const;

    /// The sockets of those of `cpus` that are online.
    std::set<int> sockets_of(std::span<const Cpu> cpus) const;
    /// Nothing if the online ones are in several sockets, or none.
    std::optional<int> only_socket_of(std::span<const Cpu> cpus) const;
    /// The socket of a device's NUMA node. A device without a node can only be on a machine's only socket.
    std::optional<int> socket_beside(const std::filesystem::path& device) const;

    /// For one that sysfs names like CAV901D:00. Refuses if that is not known.
    std::uint64_t address_of_acpi_device(const std::string& device) const;

    /// A sentence, if the kernel offers a PMU that one of the globs matches.
    std::optional<std::string> holder_of_pmus(const std::vector<std::string>& globs) const;
    /// A sentence, if a driver that would use the registers is bound to a device's folder.
    std::optional<std::string> holder_of(const std::filesystem::path& device) const;

private:
    Sources sources_;
    host::HostMachine machine_;
    std::vector<Cpu> present_cpus_;
    std::vector<PciFunction> pci_functions_;
};

}  // namespace perfcore::discovery
