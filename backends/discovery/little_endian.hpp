#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>

#include "base/error.hpp"

namespace perfcore::discovery {

/// A field of an ACPI table or of PCI configuration space, at any alignment.
template <std::unsigned_integral Word>
Word little_endian(std::string_view bytes, std::size_t offset) {
    ensure(offset + sizeof(Word) <= bytes.size(), "firmware's data is measured before it is read");
    Word word = 0;
    for (std::size_t i = sizeof(Word); i-- > 0;)
        word = static_cast<Word>((word << 8U) | static_cast<unsigned char>(bytes[offset + i]));
    return word;
}

}  // namespace perfcore::discovery
