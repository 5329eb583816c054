#include "backends/described/description/description.hpp"

#include <algorithm>

#include <fmt/ranges.h>

namespace perfcore::described {

std::optional<Switch> Counter::stopper() const {
    for (const Select& select : selects) {
        if (!select.off) continue;
        const Assignment off{select.field, *select.off};
        return Switch{.off = off, .shown_off = off};
    }
    return enable;
}

bool Description::is_free_running() const {
    return filters.empty() && std::ranges::all_of(counters, &Counter::is_free_running);
}

bool Description::is_read_only() const {
    const auto has_no_steps = [](const Counter& each) {
        return each.prepare.empty() && each.restart.empty();
    };
    return is_free_running() && enables.empty() && setup.empty() && start.empty() && poll.empty() &&
           stop.empty() && std::ranges::all_of(counters, has_no_steps);
}

const RegisterWindow& Description::window_of(Offset offset) const {
    const auto named = std::find_if(windows.begin() + 1, windows.end(),
                                    [&](const RegisterWindow& window) { return window.holds(offset); });
    return named != windows.end() ? *named : windows.front();
}

std::optional<Config> Description::bits_at_fault(const Counter& counter, const Config& code) const {
    const Bank& bank = *counter.bank;
    if (!bank.only.matches(code)) return bank.only.mask;
    Config heeded = bank.only.mask;
    for (const auto* fields : {&counter.selects, &filters}) {
        for (const Select& select : *fields) {
            if (!select.takes(code)) return select.term ? bits_of(*select.term) : select.when.tested_bits();
            heeded = heeded | select.heeded_bits(code);
        }
    }
    for (const Bank::Constraint& constraint : bank.constraints) {
        if (constraint.events.holds_for(code) && std::ranges::count(constraint.counters, counter.number) == 0)
            return constraint.events.tested_bits();
    }

    // A bit that reaches no register would be ignored, and some other event counted in silence.
    Config unheeded = code;
    if (counter.fixed_event) {
        heeded = {};
        for (const Select& filter : filters) {
            if (filter.when.holds_for(code)) heeded = heeded | filter.term_bits();
        }
        std::ranges::transform(code, *counter.fixed_event, unheeded.begin(), std::bit_xor{});
    }
    std::ranges::transform(unheeded, heeded, unheeded.begin(),
                           [](auto bits, auto known) { return bits & ~known; });
    return unheeded != Config{} ? std::optional(unheeded) : std::nullopt;
}

std::vector<unsigned> Description::counters_for(const Config& code) const {
    std::vector<unsigned> usable;
    for (unsigned index = 0; index < counters.size(); ++index) {
        const Counter& counter = counters[index];
        if (!can_count(counter, code)) continue;
        if (counter.fixed_event) return {index};
        if (usable.empty() || counter.bank->width == counters[usable.front()].bank->width)
            usable.push_back(index);
    }
    return usable;
}

// The counter to go by is the one that comes nearest to taking the event.
std::string Description::terms_at_fault(const Config& code) const {
    const auto is_meant = [&](const Counter& counter) { return counter.bank->only.matches(code); };
    const bool any_is_meant = std::ranges::any_of(counters, is_meant);
    std::vector<std::string> fewest;
    for (const Counter& counter : counters) {
        if (any_is_meant && !is_meant(counter)) continue;
        Config bits = bits_at_fault(counter, code).value_or(Config{});
        std::vector<std::string> terms;
        for (const events::Format& term : catalog.formats()) {
            if ((bits.at(term.word) & term.mask) != 0)
                terms.push_back(fmt::format("{}={:#x}", term.name, value_of(term, code)));
            bits.at(term.word) &= ~term.mask;
        }
        for (std::size_t word = 0; word < bits.size(); ++word) {
            if (bits.at(word) != 0)
                terms.push_back(
                    fmt::format("config{}={:#x}", word > 0 ? std::to_string(word) : "", code.at(word)));
        }
        const bool is_nearer = terms.size() < fewest.size() + (counter.fixed_event ? 0 : 1);
        if (fewest.empty() || is_nearer) fewest = std::move(terms);
    }
    return fmt::format("{}", fmt::join(fewest, " and "));
}

bool Description::filters_agree(const Config& one, const Config& other) const {
    return std::ranges::all_of(filters, [&](const Select& filter) {
        const auto first = filter.value_for(one);
        const auto second = filter.value_for(other);
        return !first || !second || first == second;
    });
}

}  // namespace perfcore::described
