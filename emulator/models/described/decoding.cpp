// A field may hold a term, or stand for a condition on other terms, or be of no concern to the event. So each
// field adds its guesses to those so far, and the guess that would be programmed as the registers are is the
// event.

#include "emulator/models/described/decoding.hpp"

#include <algorithm>
#include <set>

namespace perfcore::emulator {
namespace {

using described::operator|;  // NOLINT(misc-unused-using-decls): nothing else would find it for a std::array
using Guesses = std::set<described::Config>;

std::vector<const described::Select*> fields_of(const described::Description& description,
                                                const described::Counter& counter) {
    std::vector<const described::Select*> fields;
    for (const described::Select& select : counter.selects) fields.push_back(&select);
    for (const described::Select& filter : description.filters) fields.push_back(&filter);
    return fields;
}

/// Codes that would meet the condition, for a term that no field shows.
Guesses ways_to_meet(const described::Condition& condition) {
    Guesses ways{{}};
    for (const auto& tests : condition.alternatives) {
        described::Config way{};
        for (const auto& [term, comparison] : tests) {
            if (comparison.holds_for(0)) continue;
            way.at(term.word) |= term.place(comparison.value + (comparison.if_equal ? 0 : 1)).value_or(0);
        }
        ways.insert(way);
    }
    return ways;
}

}  // namespace

std::optional<described::Config> decode_event(const described::Description& description,
                                              const described::Counter& counter,
                                              const FieldValues& value_of) {
    constexpr std::size_t most_guesses = 4096;
    const auto fields = fields_of(description, counter);
    Guesses guesses{counter.fixed_event.value_or(counter.bank->only.bits)};
    for (const described::Select* select : fields) {
        const bool may_hide_its_term = !select->when.alternatives.empty() || select->default_value != 0;
        Guesses more = may_hide_its_term ? guesses : Guesses{};
        if (const auto bits = select->code_for(value_of(select->field))) {
            for (const described::Config& way : ways_to_meet(select->when)) {
                for (const described::Config& guess : guesses) {
                    if (more.size() < most_guesses) more.insert(guess | *bits | way);
                }
            }
        }
        guesses = std::move(more);
    }
    const auto found = std::ranges::find_if(guesses, [&](const described::Config& code) {
        return description.can_count(counter, code) &&
               std::ranges::all_of(fields, [&](const described::Select* each) {
                   const auto needed = each->value_for(code);
                   return !needed || needed == value_of(each->field);
               });
    });
    return found != guesses.end() ? std::optional(*found) : std::nullopt;
}

described::Config canonical_event(const described::Description& description,
                                  const described::Counter& counter, const described::Config& code) {
    const auto fields = fields_of(description, counter);
    return decode_event(description, counter,
                        [&](const described::Field& field) {
                            return (*std::ranges::find(fields, field, &described::Select::field))
                                ->value_for(code)
                                .value_or(0);
                        })
        .value_or(code);
}

}  // namespace perfcore::emulator
