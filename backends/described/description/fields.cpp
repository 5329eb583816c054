#include "backends/described/description/fields.hpp"

#include <bit>

#include "backends/described/description/vocabulary.hpp"
#include "base/number.hpp"

namespace perfcore::described {
namespace {

void read_map(const Setting& table, Select& select) {
    constexpr std::size_t most_entries = 256;
    if (table.entries().empty() || table.entries().size() > most_entries)
        table.reject(
            fmt::format("give 1 to {} values of the term, as in {{ 1 = 0x10, 2 = 0x30 }}.", most_entries));
    for (const Setting& entry : table.entries()) {
        const auto from = integer_in(entry.key());
        if (!from) entry.reject("this must be a value of the term, such as 3 or 0x1f.");
        if (!select.map.emplace(*from, value_from(entry, select.field.width)).second)
            entry.reject("this value is given twice; keep one.");
    }
}

void read_term(const Setting& table, const events::Catalog& catalog, Select& select) {
    select.term = format_named(table.at("term"), catalog);
    const auto term_width = static_cast<unsigned>(std::popcount(select.term->mask));
    if (const Setting* given = table.find("default")) select.default_value = value_from(*given, term_width);
    if (const Setting* least = table.find("at_least")) select.at_least = value_from(*least, term_width);
    if (const Setting* most = table.find("at_most"))
        select.at_most = value_from(*most, std::max(term_width, select.field.width));
    if (const Setting* slice = table.find("slice")) {
        select.slice = bits_from(*slice);
        if (select.slice.shift + select.slice.width > term_width)
            slice->reject(fmt::format("the term has only {} bits, which count from 0.", term_width));
    }
    if (const Setting* map = table.find("map")) read_map(*map, select);
    if (const Setting* first = table.find("one_hot")) select.one_hot = value_from(*first, term_width);
    select.invert = table.flag("invert");
}

}  // namespace

void forbid(const Setting& table, std::string_view key, std::string_view why) {
    if (const Setting* setting = table.find(key)) setting->reject(why);
}

Select select_from(const Setting& table, std::optional<unsigned> n, Layout& layout,
                   const events::Catalog& catalog) {
    const std::vector<std::string> of_a_term{"term",  "default", "at_least", "at_most",
                                             "slice", "map",     "one_hot",  "invert"};
    std::vector<std::string> keys = of_a_term;
    keys.insert(keys.end(), {"value", "when", "otherwise", "idle"});
    if (n) keys.emplace_back("off");
    allow_field_and(table, keys, n.has_value());

    Select select{.field = layout.claim(table, "offset", &Register::stored, n.value_or(0))};
    const auto field_value = [&](const char* key) {
        const Setting* const given = table.find(key);
        return given != nullptr ? std::optional(value_from(*given, select.field.width)) : std::nullopt;
    };
    select.off = field_value("off");
    select.idle = field_value("idle");
    select.otherwise = field_value("otherwise");
    if (const Setting* when = table.find("when")) {
        select.when = condition_from(*when, catalog);
        forbid(table, "off", "a select that stops its counter is for every event; leave out when.");
    } else {
        forbid(table, "otherwise", "say in when which events do not get this value.");
    }
    if (const auto constant = field_value("value")) {
        for (const std::string& key : of_a_term)
            forbid(table, key,
                   "a select with a value is the same for every event; leave one of the two keys out.");
        select.constant = *constant;
    } else {
        read_term(table, catalog, select);
    }
    return select;
}

Step step_from(const Setting& table, std::optional<unsigned> n, Layout& layout,
               std::vector<std::string> keys) {
    using namespace std::chrono_literals;
    keys.insert(keys.end(), {"value", "wait_for", "within"});
    allow_field_and(table, std::move(keys), n.has_value());
    const Setting* const awaited = table.find("wait_for");
    const Field field =
        layout.mention(table, awaited != nullptr ? &Register::shown : &Register::stored, n.value_or(0));
    Register& target = layout.register_at(field.offset);
    target.is_read = target.is_read || awaited != nullptr;
    if (awaited == nullptr) {
        forbid(table, "within", "only a step with wait_for waits.");
        return {{field, value_from(table.at("value"), field.width)}};
    }
    forbid(table, "value", "a step writes a value or waits for one; make it two steps.");
    // The daemon's one thread spins meanwhile.
    const Setting* const within = table.find("within");
    return {{field, value_from(*awaited, field.width)},
            within != nullptr ? within->duration(1us, 10ms) : 1ms};
}

Sequence sequence_from(const Setting& parent, std::string_view key, std::optional<unsigned> n,
                       Layout& layout) {
    constexpr std::size_t most_steps = 64;
    Sequence steps;
    for (const Setting* table : tables_of(parent, key, most_steps))
        steps.push_back(step_from(*table, n, layout));
    return steps;
}

}  // namespace perfcore::described
