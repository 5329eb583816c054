#include "backends/described/description/select.hpp"

#include <algorithm>
#include <bit>

namespace perfcore::described {

Config operator|(Config one, const Config& other) {
    std::ranges::transform(one, other, one.begin(), std::bit_or{});
    return one;
}

Config bits_of(const events::Format& term) {
    Config bits{};
    bits.at(term.word) = term.mask;
    return bits;
}

std::uint64_t value_of(const events::Format& term, const Config& code) {
    std::uint64_t value = 0;
    unsigned place = 0;
    for (std::uint64_t rest = term.mask; rest != 0; rest &= rest - 1)
        value |= ((code[term.word] >> std::countr_zero(rest)) & 1) << place++;
    return value;
}

bool Pattern::matches(const Config& code) const {
    for (std::size_t word = 0; word < code.size(); ++word) {
        if ((code[word] & mask[word]) != bits[word]) return false;
    }
    return true;
}

bool Condition::holds_for(const Config& code) const {
    const auto passes = [&](const Test& test) {
        return test.comparison.holds_for(value_of(test.term, code));
    };
    return alternatives.empty() || std::ranges::any_of(alternatives, [&](const auto& tests) {
               return std::ranges::all_of(tests, passes);
           });
}

Config Condition::tested_bits() const {
    Config bits{};
    for (const auto& tests : alternatives) {
        for (const Test& test : tests) bits = bits | bits_of(test.term);
    }
    return bits;
}

std::optional<std::uint64_t> Select::encode(const Config& code) const {
    if (!term) return constant;
    std::uint64_t value = value_of(*term, code);
    if (value == 0) value = default_value;
    if (value < at_least || value > at_most) return std::nullopt;

    value = slice.value_in(value);
    if (const auto listed = map.find(value); listed != map.end()) {
        value = listed->second;
    } else if (one_hot && value - *one_hot < field.width) {
        value = std::uint64_t{1} << (value - *one_hot);
    } else if (one_hot || !map.empty()) {
        return std::nullopt;
    }
    if (value > low_bits(field.width)) return std::nullopt;
    return invert ? ~value & low_bits(field.width) : value;
}

bool Select::takes(const Config& code) const {
    if (!when.holds_for(code)) return true;
    const auto value = encode(code);
    return value && value != off;
}

std::optional<std::uint64_t> Select::value_for(const Config& code) const {
    return when.holds_for(code) ? encode(code) : otherwise;
}

Config Select::heeded_bits(const Config& code) const {
    // A value that meets no alternative changes nothing in this field, just as if the term were 0.
    Config bits{};
    for (const auto& tests : when.alternatives) {
        if (const Condition one{{tests}}; one.holds_for(code)) bits = bits | one.tested_bits();
    }
    return when.holds_for(code) ? bits | term_bits() : bits;
}

Config Select::term_bits() const {
    Config bits{};
    if (term) bits.at(term->word) = term->place(slice.mask() & value_of(*term, bits_of(*term))).value();
    return bits;
}

std::optional<Config> Select::code_for(std::uint64_t value) const {
    if (!term) return value == constant ? std::optional(Config{}) : std::nullopt;
    if (invert) value = ~value & low_bits(field.width);
    const auto listed = std::ranges::find(map, value, &decltype(map)::value_type::second);
    if (listed != map.end()) {
        value = listed->first;
    } else if (one_hot) {
        value = *one_hot + static_cast<unsigned>(std::countr_zero(value));
    }
    const auto bits = term->place(value << slice.shift);
    if (!bits) return std::nullopt;
    Config code{};
    code.at(term->word) = *bits;
    return code;
}

}  // namespace perfcore::described
