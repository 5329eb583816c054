#include "backends/discovery/apmt.hpp"

#include <numeric>

#include <fmt/format.h>

#include "backends/discovery/little_endian.hpp"
#include "base/text.hpp"

namespace perfcore::discovery {
namespace {

constexpr std::size_t acpi_header_bytes = 36;
constexpr std::size_t apmt_node_bytes = 56;

ApmtNode parse_apmt_node(std::string_view node) {
    const auto flags = little_endian<std::uint8_t>(node, 2);
    const std::string_view hid = node.substr(8, 8);
    return {.id = little_endian<std::uint32_t>(node, 4),
            .type = ApmtNode::Type{little_endian<std::uint8_t>(node, 3)},
            .hid = std::string(hid.substr(0, hid.find('\0'))),
            .uid = little_endian<std::uint32_t>(node, 16),
            .page0 = little_endian<std::uint64_t>(node, 20),
            .page1 = (flags & 1) != 0 ? std::optional(little_endian<std::uint64_t>(node, 28)) : std::nullopt,
            .atomic = (flags & 4) != 0,
            .affinity = little_endian<std::uint32_t>(node, 48),
            .affinity_is_container = (flags & 2) != 0,
            .identity = little_endian<std::uint32_t>(node, 52)};
}

// There is no count of nodes, and each gives its own length, so a length of 0 would never end.
Apmt walk_apmt_nodes(std::string_view table) {
    Apmt apmt;
    for (std::size_t offset = acpi_header_bytes; offset < table.size() && !apmt.damage;) {
        const std::string_view rest = table.substr(offset);
        const std::size_t length =
            rest.size() < apmt_node_bytes ? apmt_node_bytes : little_endian<std::uint16_t>(rest, 0);
        if (length < apmt_node_bytes) {
            apmt.damage = fmt::format("the node at byte {} has a length of {}, and a node needs {}", offset,
                                      length, apmt_node_bytes);
        } else if (length > rest.size()) {
            apmt.damage = fmt::format("the node at byte {} runs past the end of the table", offset);
        } else {
            apmt.nodes.push_back(parse_apmt_node(rest));
        }
        offset += length;
    }
    return apmt;
}

}  // namespace

Apmt parse_apmt(std::string_view table) {
    if (table.size() < acpi_header_bytes)
        return {.damage = fmt::format("its {} bytes are too few for a header", table.size())};
    if (!table.starts_with("APMT"))
        return {.damage = fmt::format("its signature is {}", quote(table.substr(0, 4)))};
    const std::size_t length = little_endian<std::uint32_t>(table, 4);
    if (length < acpi_header_bytes)
        return {.damage = fmt::format("its length of {} is too short for its own header", length)};

    table = table.substr(0, length);
    Apmt apmt = walk_apmt_nodes(table);
    const unsigned sum = std::accumulate(table.begin(), table.end(), 0U,
                                         [](unsigned so_far, unsigned char byte) { return so_far + byte; });
    if (table.size() < length) {
        apmt.damage = fmt::format("it ends after {} of its {} bytes", table.size(), length);
    } else if (!apmt.damage && sum % 256 != 0) {
        apmt.damage = "its checksum is wrong";
    }
    return apmt;
}

}  // namespace perfcore::discovery
