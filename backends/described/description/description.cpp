#include "backends/described/description/description.hpp"

#include <algorithm>
#include <bit>

namespace perfcore::described {

bool Pattern::matches(const Config& code) const {
    for (std::size_t word = 0; word < code.size(); ++word) {
        if ((code[word] & mask[word]) != bits[word]) return false;
    }
    return true;
}

std::uint64_t Select::value_for(const Config& code) const {
    if (!term) return constant;
    std::uint64_t value = 0;
    unsigned place = 0;
    for (std::uint64_t rest = term->mask; rest != 0; rest &= rest - 1)
        value |= ((code[term->word] >> std::countr_zero(rest)) & 1) << place++;
    return value;
}

bool Counter::can_count(const Config& code) const {
    if (fixed_event) return code == *fixed_event;
    if (!bank->only.matches(code)) return false;

    // A bit that reaches no register would be ignored, and some other event counted in silence.
    Config understood = bank->only.mask;
    for (const Select& select : selects) {
        const std::uint64_t value = select.value_for(code);
        if (value > select.at_most || value == select.off) return false;
        if (select.term) understood[select.term->word] |= select.term->mask;
    }
    const auto forbids = [&](const Bank::Constraint& constraint) {
        return constraint.events.matches(code) && std::ranges::count(constraint.counters, number) == 0;
    };
    return Pattern{understood, code}.matches(code) && std::ranges::none_of(bank->constraints, forbids);
}

std::optional<Switch> Counter::stopper() const {
    for (const Select& select : selects) {
        if (!select.off) continue;
        const Assignment off{select.field, *select.off};
        return Switch{.off = off, .shown_off = off};
    }
    return enable;
}

bool Description::is_free_running() const { return std::ranges::all_of(counters, &Counter::is_free_running); }

std::vector<unsigned> Description::counters_for(const Config& code) const {
    const auto fixed = std::ranges::find(counters, std::optional(code), &Counter::fixed_event);
    if (fixed != counters.end()) return {static_cast<unsigned>(fixed - counters.begin())};

    std::vector<unsigned> usable;
    for (unsigned index = 0; index < counters.size(); ++index) {
        const Counter& counter = counters[index];
        const bool same_width = usable.empty() || counter.bank->width == counters[usable.front()].bank->width;
        if (same_width && counter.can_count(code)) usable.push_back(index);
    }
    return usable;
}

}  // namespace perfcore::described
