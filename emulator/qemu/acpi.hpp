#pragma once

// The little of ACPI's binary formats that it takes to announce a device. Each function returns the bytes of
// the ASL term that it is named after; chapter 20 of the ACPI specification has the encodings.

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perfcore::emulator::acpi {

using Bytes = std::string;

template <std::unsigned_integral Word>
Bytes little_endian(Word word) {
    Bytes bytes;
    for (unsigned i = 0; i < sizeof word; ++i) bytes += static_cast<char>(std::uint64_t{word} >> (8 * i));
    return bytes;
}

/// A whole table, with its header and checksum.
Bytes table(std::string_view signature, std::uint8_t revision, const Bytes& body);

Bytes integer(std::uint32_t value);
Bytes text(std::string_view value);
Bytes buffer(const Bytes& content);
Bytes package(const std::vector<Bytes>& elements);

/// Every name has four characters, such as "_HID". The path of a scope starts at the root.
Bytes name(std::string_view name, const Bytes& value);
Bytes device(std::string_view name, const Bytes& terms);
Bytes scope(const std::vector<std::string_view>& path, const Bytes& terms);
Bytes method(std::string_view name, const Bytes& terms);
Bytes store(const Bytes& value, std::string_view name);

/// Names 32 bits in the configuration space of the enclosing PCI device. `region` is a name for its own use.
Bytes pci_config_field(std::string_view region, std::string_view name, std::uint32_t offset);

struct MemoryRange {
    std::uint32_t address = 0;
    std::uint32_t bytes = 0;
};
/// The value of a `_CRS`, with a `Memory32Fixed` for each range, and an `IRQNoFlags` if `irq` is not 0.
Bytes resources(const std::vector<MemoryRange>& ranges, unsigned irq = 0);

}  // namespace perfcore::emulator::acpi
