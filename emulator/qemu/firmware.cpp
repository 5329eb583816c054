#include "emulator/qemu/firmware.hpp"

#include <array>
#include <map>

#include <fmt/format.h>

#include "backends/described/description/description.hpp"
#include "backends/described/description/firmware.hpp"
#include "base/text.hpp"

namespace perfcore::emulator::qemu {
namespace {

using acpi::Bytes;
using acpi::little_endian;

// The function hides from PCI enumeration, since Linux moves a BAR that overlaps the ranges of ACPI devices.
// So nobody but this method gives it an address.
Bytes switch_on(unsigned slot) {
    constexpr std::uint32_t decode_memory = 0x2;
    const Bytes steps = acpi::store(acpi::integer(AddressMap::first_address), "BAR0") +
                        acpi::store(acpi::integer(decode_memory), "CMND");
    return acpi::scope(
        {"_SB_", "PCI0"},
        acpi::device("PERF", acpi::name("_ADR", acpi::integer(slot << 16)) +
                                 acpi::pci_config_field("CFG0", "CMND", 0x04) +
                                 acpi::pci_config_field("CFG1", "BAR0", 0x10) + acpi::method("_INI", steps)));
}

Bytes acpi_device(char letter, std::uint32_t number, std::string_view id, const Bytes& terms) {
    return acpi::device(
        fmt::format("{}{:03X}", letter, number),
        acpi::name("_HID", acpi::text(id)) + acpi::name("_UID", acpi::integer(number)) + terms);
}

Bytes thunderx2_block(const MappedDevice& block, std::uint32_t number) {
    constexpr std::array ids{"CAV901D", "CAV901F", "CAV901E"};
    return acpi_device('B', number, ids.at(block.device.at("block").choice({"l3c", "dmc", "ccpi2"})),
                       acpi::name("_CRS", acpi::resources({{block.address, block.bytes}})));
}

Bytes property(std::string_view name, const Bytes& value) { return acpi::package({acpi::text(name), value}); }

Bytes device_properties(const std::vector<Bytes>& properties) {
    const Bytes uuid = "\x14\xD8\xFF\xDA\xBA\x6E\x8C\x4D\x8A\x91\xBC\x9B\xBF\x4A\xA3\x01";
    return acpi::name("_DSD", acpi::package({acpi::buffer(uuid), acpi::package(properties)}));
}

// An x86 kernel does not read the APMT, but it matches a device-tree name that is given in this way.
Bytes coresight_device(const MappedDevice& pmu, std::uint32_t number) {
    std::vector<acpi::MemoryRange> pages{{pmu.address, AddressMap::page_bytes}};
    if (const std::uint32_t page1 = pmu.device.integer_or("page1", 0U))
        pages.push_back({pmu.address + page1, AddressMap::page_bytes});
    return acpi_device(
        'C', number, "PRP0001",
        acpi::name("_CRS", acpi::resources(pages)) +
            device_properties({property("compatible", acpi::text("arm,coresight-pmu")),
                               property("reg-io-width", acpi::integer(pmu.device.flag("atomic") ? 8 : 4))}));
}

// Most of Linux's drivers want an interrupt line. It gets one of the ISA lines that q35 leaves free, and
// never raises it.
Bytes described_device(const AddressMap& map, const MappedDevice& first, std::uint32_t number) {
    constexpr std::array free_lines{5U, 6U, 7U, 14U, 15U};
    const auto firmware =
        described::firmware_from(described::description_file(first.device.at("description")));
    std::vector<acpi::MemoryRange> windows;
    for (const MappedDevice& each : map.devices()) {
        if (each.model == first.model) windows.push_back({each.address, each.bytes});
    }
    if (windows.front().address != first.address ||
        (firmware.acpi_ids.empty() && firmware.compatible.empty()))
        return {};

    std::vector<Bytes> properties;
    if (firmware.acpi_ids.empty())
        properties.push_back(property("compatible", acpi::text(firmware.compatible.front())));
    for (const auto& [name, value] : firmware.properties)
        properties.push_back(property(name, acpi::integer(value)));
    return acpi_device(
        'D', number, firmware.acpi_ids.empty() ? "PRP0001" : firmware.acpi_ids.front(),
        acpi::name("_CRS", acpi::resources(windows, free_lines.at(number % free_lines.size()))) +
            (properties.empty() ? "" : device_properties(properties)));
}

// It is a memory controller's, with no interrupt, and belongs to the CPU that has its socket's number.
Bytes apmt_node(const MappedDevice& pmu, std::uint32_t number) {
    const std::uint32_t page1 = pmu.device.integer_or("page1", 0U);
    const auto flags = static_cast<std::uint8_t>((page1 != 0 ? 1 : 0) | (pmu.device.flag("atomic") ? 4 : 0));
    return little_endian(std::uint16_t{56}) + little_endian(flags) + '\0' + little_endian(number) +
           Bytes(12, '\0') + little_endian(std::uint64_t{pmu.address}) +
           little_endian(std::uint64_t{page1 != 0 ? pmu.address + page1 : 0}) + Bytes(12, '\0') +
           little_endian(pmu.device.integer_or("socket", 0U)) +
           little_endian(pmu.device.integer_or("identity", 0U));
}

}  // namespace

std::vector<Bytes> firmware_tables(const AddressMap& map, unsigned slot) {
    std::map<std::uint32_t, Bytes> thunderx2_sockets;
    Bytes devices;
    Bytes apmt;
    for (std::uint32_t number = 0; const MappedDevice& each : map.devices()) {
        const std::string driver = lower_case(each.device.at("driver").text());
        const std::uint32_t socket = each.device.integer_or("socket", 0U);
        if (driver == "thunderx2") thunderx2_sockets[socket] += thunderx2_block(each, number);
        if (driver == "described") devices += described_device(map, each, number);
        if (driver == "coresight") apmt += apmt_node(each, number);
        // Without the APMT Linux puts every one on the first socket, where a second socket's names would
        // clash.
        if (driver == "coresight" && socket == 0) devices += coresight_device(each, number);
        ++number;
    }
    for (const auto& [socket, blocks] : thunderx2_sockets)
        devices += acpi_device('T', socket, "CAV901C", acpi::name("_PXM", acpi::integer(socket)) + blocks);

    std::vector tables{acpi::table("SSDT", 2, switch_on(slot) + acpi::scope({"_SB_"}, devices))};
    if (!apmt.empty()) tables.push_back(acpi::table("APMT", 0, apmt));
    return tables;
}

}  // namespace perfcore::emulator::qemu
