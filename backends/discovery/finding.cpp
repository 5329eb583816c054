#include "backends/discovery/finding.hpp"

#include <sstream>

#include <fmt/format.h>

namespace perfcore::discovery {
namespace {

bool is_printable_ascii(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

void Finding::withhold(std::string sentence) {
    note(std::move(sentence));
    withheld_ = true;
}

void Finding::set(std::string_view key, std::string_view value) {
    keys_.push_back(fmt::format("{} = {}", key, value));
}

void Finding::set_text(std::string_view key, std::string_view text) { set(key, toml_string(text)); }

void Finding::set_socket(std::optional<int> socket) {
    set("socket", socket ? std::to_string(*socket) : unknown);
    if (!socket) {
        withhold(
            "No one socket with an online CPU is known to be its own; give the physical_package_id of "
            "the CPUs beside it, one of which must be online.");
    }
}

void Finding::set_devmem_bus(std::optional<std::uint64_t> address) {
    set("bus", fmt::format(R"({{ type = "devmem", address = {} }})",
                           address ? fmt::format("{:#x}", *address) : unknown));
    withheld_ = withheld_ || !address;
}

std::string Finding::toml() const {
    std::string text;
    for (const std::string& sentence : comments_) text += comment(sentence);
    if (keys_.empty()) return text;
    const std::string_view margin = withheld_ ? "#" : "";
    text += fmt::format("{}[[device]]\n", margin);
    for (const std::string& key : keys_) text += fmt::format("{}{}\n", margin, key);
    return text;
}

std::string comment(std::string_view sentences) {
    constexpr std::size_t width = 100;
    std::string escaped;
    for (const char c : sentences)
        escaped += is_printable_ascii(c) ? std::string(1, c)
                                         : fmt::format("\\x{:02x}", static_cast<std::uint8_t>(c));

    std::string lines;
    std::string line = "#";
    std::istringstream words(escaped);
    for (std::string word; words >> word; line += " " + word) {
        if (line.size() > 1 && line.size() + word.size() >= width) lines += std::exchange(line, "#") + "\n";
    }
    return lines + line + "\n";
}

std::string toml_string(std::string_view text) {
    std::string escaped = "\"";
    for (const char c : text) {
        const bool plain = is_printable_ascii(c) && c != '"' && c != '\\';
        escaped += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<std::uint8_t>(c));
    }
    return escaped + '"';
}

}  // namespace perfcore::discovery
