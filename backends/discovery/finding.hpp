#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perfcore::discovery {

/// A paragraph of the report: comments, and a `[[device]]` table if it has keys.
class Finding {
public:
    /// Stands for a value that could not be learnt. It is not TOML, so it cannot be used by mistake.
    static constexpr const char* unknown = "?";

    explicit Finding(std::string sentence) : comments_{std::move(sentence)} {}

    void note(std::string sentence) { comments_.push_back(std::move(sentence)); }
    /// Comments the table out, with the cause and the remedy.
    void withhold(std::string sentence);

    /// `value` is in TOML's syntax.
    void set(std::string_view key, std::string_view value);
    void set_text(std::string_view key, std::string_view text);
    /// Without a socket, withholds the table.
    void set_socket(std::optional<int> socket);
    /// The caller says why there is no address, if there is none.
    void set_devmem_bus(std::optional<std::uint64_t> address);

    std::string toml() const;

private:
    std::vector<std::string> comments_;
    std::vector<std::string> keys_;
    bool withheld_ = false;
};

using Findings = std::vector<Finding>;

/// Lines of TOML comment. No byte of `sentences` can end them or make the file invalid.
std::string comment(std::string_view sentences);

/// A TOML string, with its quotes.
std::string toml_string(std::string_view text);

/// Whether a register window could start here. No machine has more than 56 bits of physical address.
constexpr bool is_page_address(std::uint64_t address) {
    return address != 0 && address % 0x1000 == 0 && address >> 56 == 0;
}

}  // namespace perfcore::discovery
