#pragma once

// How an event's code becomes the values of register fields.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/units.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::described {

using Offset = std::uint32_t;
using Config = decltype(EventCode::config);

Config operator|(Config one, const Config& other);
/// The code in which only this term's bits are set.
Config bits_of(const events::Format& term);
std::uint64_t value_of(const events::Format& term, const Config& code);

/// Adjacent bits of one register.
struct Field {
    Offset offset = 0;
    unsigned shift = 0;
    unsigned width = 0;

    bool operator==(const Field&) const = default;
    std::uint64_t mask() const { return low_bits(width) << shift; }
    std::uint64_t value_in(std::uint64_t word) const { return (word >> shift) & low_bits(width); }
};

/// The event codes in which some terms have given values.
struct Pattern {
    Config mask{};
    Config bits{};

    bool matches(const Config& code) const;
};

/// Such as "!= 0" or ">= 0x30".
struct Comparison {
    bool if_less = false;
    bool if_equal = true;
    bool if_greater = false;
    std::uint64_t value = 0;

    bool holds_for(std::uint64_t found) const {
        return found < value ? if_less : found == value ? if_equal : if_greater;
    }
};

/// Holds for a code that passes all tests of any one alternative, and for every code if there is none.
struct Condition {
    struct Test {
        events::Format term;
        Comparison comparison;
    };
    std::vector<std::vector<Test>> alternatives;

    bool holds_for(const Config& code) const;
    Config tested_bits() const;
};

/// A field that tells a counter, or as a filter all counters, what to count.
struct Select {
    Field field;
    Condition when;
    std::optional<std::uint64_t> otherwise;  ///< With none, an event that fails `when` takes any value.
    std::optional<std::uint64_t> off;        ///< the value that stops the counter
    std::optional<std::uint64_t> idle;       ///< the value to leave once no event needs another

    std::optional<events::Format> term;
    std::uint64_t constant = 0;  ///< its value, if it has no term
    // A term's value goes through these in order.
    std::uint64_t default_value = 0;
    std::uint64_t at_least = 0;
    std::uint64_t at_most = ~std::uint64_t{0};
    Field slice{.width = 64};
    std::map<std::uint64_t, std::uint64_t> map;
    std::optional<std::uint64_t> one_hot;  ///< the value that bit 0 stands for
    bool invert = false;

    /// False if the code has a value that the field cannot stand for.
    bool takes(const Config& code) const;
    /// For a code that it takes. Nothing if any value will do.
    std::optional<std::uint64_t> value_for(const Config& code) const;
    /// The bits of that code which make a difference to it.
    Config heeded_bits(const Config& code) const;
    /// The bits of a code that reach this field through its term.
    Config term_bits() const;
    /// The bits of a code that would give the field this value, if some do.
    std::optional<Config> code_for(std::uint64_t value) const;

private:
    std::optional<std::uint64_t> encode(const Config& code) const;
};

}  // namespace perfcore::described
