#include "emulator/qemu/acpi.hpp"

#include <numeric>

namespace perfcore::emulator::acpi {
namespace {

using namespace std::string_literals;

Bytes octet(std::size_t value) { return little_endian(static_cast<std::uint8_t>(value)); }

// A length counts its own bytes. Any may take the longest form, of four, which saves choosing one.
Bytes with_length(std::string_view opcode, const Bytes& content) {
    const auto length = static_cast<std::uint32_t>(content.size() + 4);
    return Bytes(opcode) + little_endian((length >> 4 << 8) | 0xC0 | (length & 0xF)) + content;
}

}  // namespace

Bytes table(std::string_view signature, std::uint8_t revision, const Bytes& body) {
    constexpr std::size_t header_bytes = 36;
    constexpr std::size_t checksum_at = 9;
    const Bytes version = little_endian(std::uint32_t{1});
    Bytes whole = Bytes(signature) + little_endian(static_cast<std::uint32_t>(header_bytes + body.size())) +
                  octet(revision) + octet(0) + "PERFCD" + "EMULATOR" + version + "PERF" + version + body;
    whole[checksum_at] = static_cast<char>(-std::accumulate(whole.begin(), whole.end(), 0));
    return whole;
}

Bytes integer(std::uint32_t value) { return "\x0C" + little_endian(value); }
Bytes text(std::string_view value) { return "\x0D" + Bytes(value) + '\0'; }

Bytes buffer(const Bytes& content) {
    return with_length("\x11", integer(static_cast<std::uint32_t>(content.size())) + content);
}

Bytes package(const std::vector<Bytes>& elements) {
    return with_length("\x12", std::accumulate(elements.begin(), elements.end(), octet(elements.size())));
}

Bytes name(std::string_view name, const Bytes& value) { return "\x08" + Bytes(name) + value; }
Bytes device(std::string_view name, const Bytes& terms) {
    return with_length("\x5B\x82", Bytes(name) + terms);
}

Bytes scope(const std::vector<std::string_view>& path, const Bytes& terms) {
    Bytes full_name = "\\/" + octet(path.size());
    for (const std::string_view part : path) full_name += part;
    return with_length("\x10", full_name + terms);
}

Bytes method(std::string_view name, const Bytes& terms) {
    const Bytes no_arguments = octet(0);
    return with_length("\x14", Bytes(name) + no_arguments + terms);
}

Bytes store(const Bytes& value, std::string_view name) { return octet(0x70) + value + Bytes(name); }

Bytes pci_config_field(std::string_view region, std::string_view name, std::uint32_t offset) {
    const Bytes pci_config = octet(2);
    const Bytes dword_access = octet(3);
    return "\x5B\x80" + Bytes(region) + pci_config + integer(offset) + integer(4) +
           with_length("\x5B\x81", Bytes(region) + dword_access + Bytes(name) + octet(32));
}

Bytes resources(const std::vector<MemoryRange>& ranges, unsigned irq) {
    const Bytes writable_memory32_fixed = "\x86\x09\x00\x01"s;
    const Bytes end_tag = "\x79\x00"s;
    Bytes list;
    for (const auto& [address, bytes] : ranges)
        list += writable_memory32_fixed + little_endian(address) + little_endian(bytes);
    if (irq != 0) list += octet(0x22) + little_endian(static_cast<std::uint16_t>(1U << irq));
    return buffer(list + end_tag);
}

}  // namespace perfcore::emulator::acpi
