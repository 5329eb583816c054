#include "backends/described/description/bank.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "backends/described/description/fields.hpp"
#include "backends/described/description/vocabulary.hpp"
#include "base/text.hpp"

namespace perfcore::described {
namespace {

constexpr std::size_t most_selects = 16;
constexpr std::size_t most_constraints = 256;

unsigned width_of(const Setting& bank, unsigned access) {
    const Setting& given = bank.at("width");
    const auto width = static_cast<unsigned>(given.integer(1, 64));
    if (access == 64 || width <= 32) {
        forbid(bank, "high",
               "only a counter of over 32 bits, with access = 32, has a high half; leave this key out.");
    } else if (bank.find("high") == nullptr) {
        given.reject(
            fmt::format("{} bits do not fit in a 32-bit access; give access = 64, or the offset of the upper "
                        "half as high.",
                        width));
    }
    return width;
}

std::optional<std::uint64_t> peak_of(const Setting& bank, unsigned width) {
    if (width == 64 && bank.find("peak_per_second") == nullptr) return std::nullopt;
    const Setting& given = bank.at("peak_per_second");
    const double peak = std::ceil(given.number(1, 1e15));
    const std::chrono::duration<double> wrap{std::ldexp(1, static_cast<int>(width)) / peak};
    if (!can_be_polled(width, peak)) {
        given.reject(
            fmt::format("at this rate {} bits wrap in {}, too fast to poll; a wrap must take at least {}, so "
                        "check the width and the rate.",
                        width, format_duration(std::chrono::duration_cast<Duration>(wrap)),
                        format_duration(shortest_pollable_wrap)));
    }
    return static_cast<std::uint64_t>(peak);
}

Bank::Constraint constraint_from(const Setting& table, unsigned count, const events::Catalog& catalog) {
    table.allow_only({"terms", "counters"});
    Bank::Constraint constraint{.events = condition_from(table.at("terms"), catalog)};
    for (const Setting& counter : table.at("counters").list()) {
        const auto number = static_cast<unsigned>(counter.integer(0, count - 1));
        if (std::ranges::count(constraint.counters, number) == 0) constraint.counters.push_back(number);
    }
    return constraint;
}

Bank bank_from(const Setting& table, unsigned count, const Layout& layout, const events::Catalog& catalog) {
    Bank bank{.origin = table.origin(), .width = width_of(table, layout.access_of(table))};
    bank.peak_per_second = peak_of(table, bank.width);
    bank.counts_down = table.flag("counts_down");
    bank.batched = table.flag("batched", true);
    if (const Setting* at_max = table.find("at_max"))
        bank.at_max = static_cast<Bank::AtMax>(at_max->choice({"wrap", "saturate", "freeze"}));
    if (bank.at_max == Bank::AtMax::wrap) {
        bank.is_said_to_wrap = table.find("at_max") != nullptr;
        forbid(table, "restart", "a counter that wraps needs none; give at_max, or leave this out.");
    } else if (table.find("restart") != nullptr) {
        table.at("peak_per_second");  // which says how often to look at it
    }
    if (const Setting* only = table.find("only")) bank.only = pattern_from(*only, catalog);
    for (const Setting* constraint : tables_of(table, "constraint", most_constraints))
        bank.constraints.push_back(constraint_from(*constraint, count, catalog));
    return bank;
}

Config fixed_event_from(const Setting& name, const Description& description) {
    const auto code = description.codes.find(name.text());
    if (code == description.codes.end()) {
        std::vector<std::string> names;
        for (const auto& [known, config] : description.codes) names.push_back(known);
        name.reject(fmt::format("[events] has no {} with a number for every term.{}", quote(name.text()),
                                did_you_mean(name.text(), names)));
    }
    const auto has_it = [&](const Counter& earlier) {
        return earlier.fixed_event && description.can_count(earlier, code->second);
    };
    if (std::ranges::any_of(description.counters, has_it)) {
        name.reject(fmt::format(
            "an earlier counter's event has the same code as {}, filters aside; give each its own terms.",
            quote(name.text())));
    }
    return code->second;
}

/// Refuses keys that contradict the kind of the bank.
unsigned count_of(const Setting& table) {
    const Setting* fixed = table.find("events");
    const Setting* count = table.find("count");
    if (fixed == nullptr) {
        if (tables_of(table, "select", most_selects).empty())
            table.reject("say what its counters count: give events, one for each, or a select.");
        return static_cast<unsigned>(table.at("count").integer(1, most_counters));
    }
    for (const char* key : {"select", "live_select", "only", "constraint"})
        forbid(table, key,
               "the counters of a bank with events are not programmable; leave one of the two keys out.");
    if (table.find("enable") == nullptr)
        forbid(table, "overflow",
               "a free-running counter is never written to, so its flag cannot be cleared; leave it out.");
    const auto events = static_cast<unsigned>(fixed->list().size());
    if (events == 0 || (count != nullptr && count->integer(1, most_counters) != events))
        fixed->reject("name one event for each counter of the bank.");
    return events;
}

// A term that reaches no field of the counter is 0 in every event that the counter takes.
void require_constraints_to_matter(const Setting& table, const Counter& counter,
                                   const Description& description) {
    Config heeded = counter.bank->only.mask;
    for (const auto* fields : {&counter.selects, &description.filters}) {
        for (const Select& select : *fields)
            heeded = heeded | select.when.tested_bits() | (select.term ? bits_of(*select.term) : Config{});
    }
    const auto given = tables_of(table, "constraint", most_constraints);
    for (std::size_t nth = 0; nth < given.size(); ++nth) {
        for (const auto& tests : counter.bank->constraints[nth].events.alternatives) {
            for (const auto& [term, comparison] : tests) {
                if (value_of(term, heeded) != 0 || comparison.holds_for(0)) continue;
                given[nth]->at("terms").reject(fmt::format(
                    "no select of this bank takes the term {}, so this would never match; correct the term.",
                    quote(term.name)));
            }
        }
    }
}

}  // namespace

void read_bank(const Setting& table, Layout& layout, Description& description) {
    table.allow_only({"count",       "offset",          "stride",   "width",  "access",      "high",
                      "counts_down", "peak_per_second", "events",   "select", "live_select", "only",
                      "constraint",  "enable",          "overflow", "window", "at_max",      "prepare",
                      "restart",     "cleared_by",      "batched"});
    const unsigned count = count_of(table);
    if (description.counters.size() + count > most_counters)
        table.reject(
            fmt::format("the limit is {} counters; describe the rest as another PMU.", most_counters));
    const auto bank = std::make_shared<const Bank>(bank_from(table, count, layout, description.catalog));

    for (unsigned n = 0; n < count; ++n) {
        Counter counter{.bank = bank, .number = n, .offset = layout.claim_counter(table, "offset", n)};
        if (table.find("high") != nullptr) counter.high = layout.claim_counter(table, "high", n);
        if (const Setting* fixed = table.find("events"))
            counter.fixed_event = fixed_event_from(fixed->list()[n], description);
        if (const Setting* enable = table.find("enable")) {
            allow_field_and(*enable, {"on", "off", "set", "clear"}, true);
            counter.enable = layout.claim_switch(*enable, n);
        }
        for (const Setting* select : tables_of(table, "select", most_selects)) {
            if (counter.stopper())
                forbid(*select, "off", "this counter has another way to stop; keep only one.");
            counter.selects.push_back(select_from(*select, n, layout, description.catalog));
        }
        if (const Setting* overflow = table.find("overflow")) {
            allow_field_and(*overflow, {"clear"}, true);
            counter.overflow = layout.claim_flag(*overflow, n);
        }
        counter.stops_to_select = !table.flag("live_select") && !counter.selects.empty();
        counter.prepare = sequence_from(table, "prepare", n, layout);
        counter.restart = sequence_from(table, "restart", n, layout);
        if (const Setting* write = table.find("cleared_by")) {
            allow_field_and(*write, {"value"}, true);
            const Field field = layout.mention(*write, &Register::strobes, n);
            counter.cleared_by = {field, value_from(write->at("value"), field.width)};
        }
        description.counters.push_back(std::move(counter));
    }
    require_constraints_to_matter(table, description.counters.back(), description);
}

}  // namespace perfcore::described
