#include <algorithm>
#include <filesystem>

#include <fmt/ranges.h>

#include "backends/described/description/bank.hpp"
#include "backends/described/description/vocabulary.hpp"
#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::described {
namespace {

constexpr std::size_t most_global_fields = 64;

Check check_from(const Setting& table, Layout& layout) {
    table.allow_only({"offset", "bits", "access", "equals", "at_least", "at_most", "about"});
    Check check{.field = layout.claim(table, "offset", &Register::shown), .origin = table.origin()};
    const Setting* equals = table.find("equals");
    const Setting* least = table.find("at_least");
    const Setting* most = table.find("at_most");
    if ((equals != nullptr) == (least != nullptr || most != nullptr))
        table.reject("give either equals, or a range with at_least and at_most.");
    if (equals != nullptr) least = most = equals;

    const unsigned width = check.field.width;
    check.at_least = least != nullptr ? value_from(*least, width) : 0;
    check.at_most = most != nullptr ? value_from(*most, width) : low_bits(width);
    if (check.at_least > check.at_most) table.reject("at_least is above at_most, so no device could pass.");
    if (const Setting* about = table.find("about")) check.about = about->text();
    return check;
}

// A sequence, such as a pulse of a reset bit, may write one field several times.
Assignment setup_from(const Setting& table, Layout& layout, const std::vector<Assignment>& earlier) {
    table.allow_only({"offset", "bits", "access", "value", "watch"});
    const Field field = layout.locate(table, "offset");
    const bool again = std::ranges::count(earlier, field, &Assignment::field) > 0 &&
                       layout.registers().at(field.offset).bits == layout.access_of(table);
    if (!again) layout.claim(table, "offset", &Register::stored);
    return {field, value_from(table.at("value"), field.width)};
}

void require_a_counter_for_each(const Setting& events, const Description& description) {
    for (const Setting& event : events.entries()) {
        const auto code = description.codes.find(event.key());
        if (code == description.codes.end()) continue;
        const auto takes_it = [&](const Counter& counter) { return counter.can_count(code->second); };
        if (std::ranges::none_of(description.counters, takes_it)) {
            event.reject(
                "no counter can count this event; list it in a bank's events, or check that a bank "
                "selects each of its terms and allows their values.");
        }
    }
}

Setting file_named(const Setting& name) {
    const std::string& text = name.text();
    if (text.find('/') == std::string::npos && !text.ends_with(".toml")) {
        const auto shipped = data::shipped_names("descriptions/");
        if (std::ranges::count(shipped, text) > 0)
            return data::shipped_file(fmt::format("descriptions/{}.toml", text));
        name.reject(
            fmt::format("{} is not one of the shipped descriptions {}, nor a path that ends in .toml.{}",
                        quote(text), fmt::join(shipped, ", "), did_you_mean(text, shipped)));
    }
    try {
        return data::read_toml(name.path());
    } catch (const Refusal& refusal) {
        if (refusal.code() == EINVAL) throw;  // which has its own file and line
        name.reject(refusal.what());
    }
}

}  // namespace

Description parse_description(const Setting& file) {
    if (const Setting* format = file.find("format"); format != nullptr && value_from(*format, 64) != 1)
        format->reject("this perfcored reads format 1 only; use a newer perfcored.");
    file.allow_only(
        {"format", "name", "window", "access", "check", "setup", "enable", "bank", "formats", "events"});

    Description description{.name = pmu_name_from(file.at("name"))};
    read_vocabulary(file, description);

    Layout layout(file);
    for (const Setting* table : tables_of(file, "check", most_global_fields))
        description.checks.push_back(check_from(*table, layout));
    for (const Setting* table : tables_of(file, "setup", most_global_fields)) {
        description.setup.push_back(setup_from(*table, layout, description.setup));
        if (table->flag("watch")) description.watched.push_back(description.setup.back().field);
    }
    for (const Setting* table : tables_of(file, "enable", most_global_fields)) {
        table->allow_only({"offset", "bits", "access", "on", "off", "set", "clear"});
        description.enables.push_back(layout.claim_switch(*table));
    }
    for (const Setting* table : tables_of(file, "bank", most_counters))
        read_bank(*table, layout, description);
    if (description.counters.empty()) file.reject("there is no counter; add a [[bank]].");
    require_a_counter_for_each(file.at("events"), description);

    description.window_bytes = layout.window_bytes();
    description.registers = layout.registers();
    return description;
}

Description load_description(const Setting& name) { return parse_description(file_named(name)); }

}  // namespace perfcore::described
