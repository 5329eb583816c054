#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "backends/bus/kernel_holder.hpp"
#include "backends/discovery/little_endian.hpp"
#include "backends/discovery/searches.hpp"
#include "backends/intel_uncore/parts.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::discovery {
namespace {

/// 0 for another vendor's function.
std::uint64_t intel_device_id(const PciFunction& function) {
    return function.id("vendor") == 0x8086 ? function.id("device") : 0;
}

void set_intel_block(Finding& finding, std::string_view block, unsigned model) {
    finding.set_text("driver", "intel_uncore");
    finding.set_text("block", block);
    finding.set("cpu_model", fmt::format("{:#x}", model));
}

Finding client_package(const Survey& survey, unsigned model) {
    const auto online = survey.machine().cpus();
    std::set<std::optional<int>> cores;
    for (const Cpu cpu : online) cores.insert(read_number<int>(survey.folder_of(cpu) / "topology/core_id"));
    const bool counted = !cores.contains(std::nullopt);

    Finding finding("The package's counters, in MSRs.");
    set_intel_block(finding, "package", model);
    finding.set("cores", counted ? std::to_string(cores.size()) : Finding::unknown);
    finding.set_socket(survey.only_socket_of(online));
    finding.set("bus", R"({ type = "msr" })");
    if (!counted) {
        finding.withhold("Sysfs does not say which CPUs share a core; give the number of cores.");
    } else if (online.size() < survey.present_cpus().size()) {
        finding.note("Some CPUs are offline. If a whole core is, raise cores, or a CBo goes uncounted.");
    }
    if (list_folder(survey.sources().sysfs / "class/msr").empty())
        finding.note("The module msr is not loaded; run modprobe msr.");
    if (const auto holder = survey.holder_of_pmus({"uncore_cbox*", "uncore_arb*", "uncore_clock"}))
        finding.withhold(*holder);
    return finding;
}

// The host bridges behind which Linux 6.12 reads these counters.
constexpr auto imc_host_bridges = std::to_array<std::uint64_t>(
    {0x0100, 0x0150, 0x0154, 0x0A04, 0x0C00, 0x1604, 0x1900, 0x1904, 0x190C, 0x190F, 0x1910, 0x1918, 0x191F,
     0x3E0F, 0x3E10, 0x3E18, 0x3E1F, 0x3E30, 0x3E31, 0x3E32, 0x3E33, 0x3E34, 0x3E35, 0x3EC2, 0x3EC4, 0x3EC6,
     0x3ECA, 0x3ECC, 0x3ED0, 0x4C43, 0x4C53, 0x5904, 0x590C, 0x590D, 0x590F, 0x5910, 0x5914, 0x5918, 0x591F,
     0x8A02, 0x8A12, 0x9B33, 0x9B43, 0x9B44, 0x9B51, 0x9B53, 0x9B54, 0x9B61, 0x9B63, 0x9B64, 0x9B71, 0x9B73});

std::uint64_t imc_window(const PciFunction& bridge) {
    constexpr std::size_t mchbar = 0x48;
    if (std::ranges::count(imc_host_bridges, intel_device_id(bridge)) == 0) {
        throw Refusal(ENODEV,
                      "The host bridge {:04x}:{:04x} is not known to have these counters; see its "
                      "datasheet for the address.",
                      bridge.id("vendor"), bridge.id("device"));
    }
    const auto value = little_endian<std::uint64_t>(bridge.config(mchbar + 8), mchbar);
    const std::uint64_t address = value & ~low_bits(12);
    if ((value & 1) == 0 || !is_page_address(address))
        throw Refusal(ENODEV, "The firmware has not enabled its window (MCHBAR is {:#x}).", value);
    return address;
}

Finding client_imc(const Survey& survey, unsigned model) {
    Finding finding("The memory controller's counters, which are only read.");
    set_intel_block(finding, "imc", model);
    finding.set_socket(survey.only_socket_of(survey.machine().cpus()));
    try {
        finding.set_devmem_bus(imc_window({survey.sources().sysfs / "bus/pci/devices/0000:00:00.0"}));
    } catch (const Refusal& refusal) {
        finding.set_devmem_bus(std::nullopt);
        finding.withhold(refusal.what());
    }
    if (const auto holder = survey.holder_of_pmus({"uncore_imc"})) finding.withhold(*holder);
    return finding;
}

/// "0000:3f"
std::string pci_bus_of(const PciFunction& function) {
    return function.address().substr(0, function.address().rfind(':'));
}

// Bus numbers need not rise with socket numbers. Each uncore bus has a UBox, which holds its own node id and
// the node id of each of eight sockets.
std::optional<int> socket_of_uncore_bus(const Survey& survey, const std::string& bus) {
    constexpr std::uint64_t ubox_id = 0x3CE0;
    constexpr std::size_t own_node = 0x40;
    constexpr std::size_t nodes_by_socket = 0x54;
    const auto ubox = std::ranges::find_if(survey.pci_functions(), [&](const PciFunction& function) {
        return pci_bus_of(function) == bus && intel_device_id(function) == ubox_id;
    });
    if (ubox == survey.pci_functions().end()) return std::nullopt;
    const std::string config = ubox->config(nodes_by_socket + 4);
    const std::uint32_t node = little_endian<std::uint32_t>(config, own_node) & 7;
    for (int socket = 0; socket < 8; ++socket) {
        if (((little_endian<std::uint32_t>(config, nodes_by_socket) >> (3 * socket)) & 7) == node)
            return socket;
    }
    return std::nullopt;
}

/// One address for each socket that has an online CPU, in ascending order of socket.
std::vector<std::string> in_socket_order(const Survey& survey, const std::vector<PciFunction>& copies) {
    std::multimap<std::optional<int>, std::string> by_socket;
    for (const PciFunction& copy : copies)
        by_socket.emplace(socket_of_uncore_bus(survey, pci_bus_of(copy)), copy.address());
    std::vector<std::string> addresses;
    for (const int socket : survey.sockets_of(survey.machine().cpus())) {
        if (by_socket.count(socket) != 1) {
            throw Refusal(ENODEV,
                          "No one function is known to be socket {}'s; give one for each socket, in "
                          "ascending order.",
                          socket);
        }
        addresses.push_back(toml_string(by_socket.find(socket)->second));
    }
    return addresses;
}

Findings server_channels(const Survey& survey, unsigned model) {
    constexpr std::array<std::uint64_t, 4> channel_ids{0x3CB0, 0x3CB1, 0x3CB4, 0x3CB5};
    Findings findings;
    for (std::size_t channel = 0; channel < channel_ids.size(); ++channel) {
        std::vector<PciFunction> copies;
        std::vector<std::string> addresses;
        for (const PciFunction& function : survey.pci_functions()) {
            if (intel_device_id(function) != channel_ids.at(channel)) continue;
            copies.push_back(function);
            addresses.push_back(function.address());
        }
        if (copies.empty()) {
            findings.emplace_back(
                fmt::format("Memory channel {} is not on the PCI bus; the firmware may hide it.", channel));
            continue;
        }

        Finding& finding =
            findings.emplace_back(fmt::format("Memory channel {}: {}.", channel, fmt::join(addresses, ", ")));
        set_intel_block(finding, "channel", model);
        finding.set("channel", std::to_string(channel));
        try {
            addresses = in_socket_order(survey, copies);
        } catch (const Refusal& refusal) {
            addresses = {Finding::unknown};
            finding.withhold(refusal.what());
        }
        finding.set("bus",
                    fmt::format(R"({{ type = "pci_config", devices = [{}] }})", fmt::join(addresses, ", ")));
        for (const PciFunction& copy : copies) {
            if (const auto holder = survey.holder_of(copy.folder)) finding.withhold(*holder);
        }
    }
    return findings;
}

}  // namespace

Findings find_intel_uncore(const Survey& survey) {
    constexpr unsigned sandybridge_ep = 0x2D;
    const auto& cpuid = survey.sources().cpuid;
    if (!cpuid) return {Finding("None: this is not an x86-64 machine.")};
    if (cpuid->under_hypervisor)
        return {Finding("None: CPUID reports a hypervisor, and a guest has no uncore of its own.")};
    if (cpuid->vendor != "GenuineIntel")
        return {Finding(fmt::format("None: the processor's vendor is {}.", quote(cpuid->vendor)))};
    if (((cpuid->signature >> 8) & 0xF) != 6) return {Finding("None: the processor is not of family 6.")};

    const unsigned model = ((cpuid->signature >> 12) & 0xF0) | ((cpuid->signature >> 4) & 0xF);
    if (model == sandybridge_ep) return server_channels(survey, model);
    const auto part = intel_uncore::find_client_part(model);
    if (!part) {
        Finding none(fmt::format("None: the driver does not know CPU model {:#x}.", model));
        if (const auto pmu = bus::kernel_pmu(survey.sources().sysfs, {"uncore_*"}))
            none.note(fmt::format("The host backend has the kernel's uncore PMUs, such as {}.", quote(*pmu)));
        return {none};
    }
    return {client_package(survey, model),
            part->has_imc ? client_imc(survey, model)
                          : Finding("The driver does not know this model's memory controller.")};
}

}  // namespace perfcore::discovery
