#pragma once

// Where a description's fields are. Internal to the parser.

#include <map>
#include <string>
#include <vector>

#include "backends/described/description/description.hpp"

namespace perfcore::described {

/// A whole number that fits in `width` bits. One that TOML's integers cannot hold is given as a string.
std::uint64_t value_from(const Setting& value, unsigned width);

/// `3` or `"8-15"`, as a field with no offset.
Field bits_from(const Setting& bits);

/// Refuses a table with any keys but these and those that place a field, or with `repeats` one for each
/// counter.
void allow_field_and(const Setting& table, std::vector<std::string> keys, bool repeats = false);

/// The tables of `key`, which may be absent, one table or a list of at most `most`.
std::vector<const Setting*> tables_of(const Setting& parent, std::string_view key, std::size_t most);

/// The registers of a device, as one table after another lays claim to their bits. Refuses a register that is
/// misaligned, past the window or given two widths, and bits that are claimed twice.
class Layout {
public:
    /// `&Register::stored`, `&Register::shown` or `&Register::strobes`.
    using Role = std::uint64_t Register::*;

    /// From the file's top table.
    explicit Layout(const Setting& file);

    void add_window(const Setting& window);
    const std::vector<RegisterWindow>& windows() const { return windows_; }
    bool has_msrs() const { return has_msrs_; }
    const std::map<Offset, Register>& registers() const { return registers_; }
    /// Gives the bits that were only mentioned their roles.
    std::map<Offset, Register> finish() &&;

    /// The width in bits of each access to the registers that a table names.
    unsigned access_of(const Setting& table) const;

    /// Where the `bits` of a table are for the bank's counter `n`, in the registers that start at its `key`.
    Field locate(const Setting& table, std::string_view key, unsigned n = 0) const;
    /// Locates a field and takes it.
    Field claim(const Setting& table, std::string_view key, Role role, unsigned n = 0);
    /// Locates a field whose bits other tables may claim. Those that none does get the role.
    Field mention(const Setting& table, Role role, unsigned n = 0);
    Register& register_at(Offset offset) { return registers_.at(offset); }
    /// Takes the whole of a register that holds a counter's value.
    Offset claim_counter(const Setting& bank, std::string_view key, unsigned n);

    Switch claim_switch(const Setting& table, unsigned n = 0);
    OverflowFlag claim_flag(const Setting& table, unsigned n);

private:
    struct Claim {
        std::uint64_t mask = 0;
        const Setting* by = nullptr;
    };

    Offset offset_of(const Setting& table, std::string_view key, unsigned step, unsigned usual_stride) const;
    void take(const Field& field, unsigned access, Role role, const Setting& by);

    const RegisterWindow& window_of(const Setting& table) const;

    bool has_msrs_;
    std::vector<RegisterWindow> windows_;
    std::vector<std::pair<Field, Role>> mentions_;
    unsigned access_ = 32;
    std::map<Offset, Register> registers_;
    std::map<Offset, std::vector<Claim>> claims_;
};

}  // namespace perfcore::described
