#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/ranges.h>

#include "backends/described/description/bank.hpp"
#include "backends/described/description/fields.hpp"
#include "backends/described/description/firmware.hpp"
#include "backends/described/description/variant.hpp"
#include "backends/described/description/vocabulary.hpp"
#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::described {
namespace {

constexpr std::size_t most_global_fields = 64;
constexpr std::size_t most_registers = 256;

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

// In format 1 a field of the set-up is its own, though it may be written several times, as for a pulse.
void read_setup(const Setting& file, bool is_format_1, Layout& layout, Description& description) {
    for (const Setting* table : tables_of(file, "setup", most_global_fields)) {
        const Step step = step_from(*table, std::nullopt, layout, {"watch", "needed"});
        if (is_format_1 && std::ranges::count(description.setup, step.field, &Step::field) == 0)
            layout.claim(*table, "offset", &Register::stored);
        description.setup.push_back(step);
        if (table->flag("watch")) description.watched.push_back(step.field);
        if (table->flag("needed")) description.needed.push_back(step);
    }
}

/// What only the model needs to know of registers, apart from their reset values.
void read_registers(const Setting& file, Layout& layout, Description& description) {
    for (const Setting* table : tables_of(file, "register", most_registers)) {
        table->allow_only({"offset", "access", "window", "reset", "self_clearing"});
        const Field whole = layout.mention(*table, &Register::stored);
        if (const Setting* reset = table->find("reset"))
            description.resets.try_emplace(whole.offset, value_from(*reset, whole.width));
        if (const Setting* bits = table->find("self_clearing"))
            layout.register_at(whole.offset).self_clearing |= bits_from(*bits).mask() & whole.mask();
    }
}

// The rest of the file depends on the ids, so the reset values of their registers are looked up ahead of it.
Ids read_ids(const Setting& file, Layout& layout, Description& description) {
    Ids ids;
    const Setting* const table = file.find("id");
    if (table == nullptr) return ids;
    if (table->entries().size() > most_global_fields)
        table->reject(fmt::format("the limit is {} of these.", most_global_fields));

    RegisterValues values = description.resets;
    for (const Setting* each : tables_of(file, "register", most_registers)) {
        if (each->find("reset") != nullptr && each->find("window") == nullptr)
            values.try_emplace(layout.locate(*each, "offset").offset, value_from(each->at("reset"), 64));
    }
    for (const Setting& id : table->entries()) {
        id.allow_only({"offset", "bits", "access", "plus"});
        const Field field = layout.mention(id, &Register::shown);
        layout.register_at(field.offset).is_read = true;
        if (!values.contains(field.offset)) {
            id.reject(
                "give this register the value that a typical device has, as the reset of a [[register]].");
        }
        description.id_registers.push_back(field.offset);
        ids[id.key()] = field.value_in(values[field.offset]) + id.integer_or("plus", 0U, 0, 64);
    }
    return ids;
}

/// So that a file which an earlier perfcored would refuse does not claim to be for it.
void require_format_1(const Setting& setting, bool is_top = true) {
    static const std::set<std::string> of_the_file{"full_name", "firmware", "registers", "windows", "id",
                                                   "register",  "filter",   "start",     "poll",    "stop"};
    static const std::set<std::string> of_a_table{
        "if",       "window",  "when",   "otherwise",     "idle",        "default", "slice",
        "map",      "one_hot", "invert", "at_max",        "prepare",     "restart", "cleared_by",
        "wait_for", "within",  "needed", "off_to_change", "scale_shift", "batched"};
    if (!setting.is<Setting::List>() && !setting.is<Setting::Table>()) return;
    const bool has_keys =
        setting.is<Setting::Table>() && setting.key() != "events" && setting.key() != "formats";
    for (const Setting& each : setting.is<Setting::List>() ? setting.list() : setting.entries()) {
        if (has_keys && (is_top ? of_the_file : of_a_table).contains(each.key()))
            each.reject("this key is of format 2; put format = 2 at the top.");
        require_format_1(each, false);
    }
}

void require_a_counter_for_each(const Setting& events, const Description& description) {
    for (const Setting& event : events.entries()) {
        const auto code = description.codes.find(event.key());
        if (code == description.codes.end()) continue;
        if (!description.counters_for(code->second).empty()) continue;
        event.reject(
            fmt::format("no counter can count this event, with {}; list it in a bank's events, or check that "
                        "a bank selects each of its terms and allows their values.",
                        description.terms_at_fault(code->second)));
    }
}

}  // namespace

Setting description_file(const Setting& name) {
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

Description parse_description(const Setting& file, const RegisterValues& found) {
    const Setting* const format = file.find("format");
    const std::uint64_t version = format != nullptr ? value_from(*format, 64) : 1;
    if (version != 1 && version != 2)
        format->reject("this perfcored reads formats 1 and 2; use a newer perfcored.");
    file.allow_only({"format", "name", "full_name", "firmware", "registers", "window", "windows",
                     "access", "id",   "register",  "check",    "setup",     "enable", "start",
                     "poll",   "stop", "filter",    "bank",     "formats",   "events"});
    if (version == 1) require_format_1(file);

    Description description{.name = pmu_name_from(file.at("name")), .resets = found};
    if (const Setting* pattern = file.find("full_name")) description.full_name = name_pattern_from(*pattern);
    firmware_from(file);
    Layout layout(file);
    for (const Setting* table : tables_of(file, "check", most_global_fields))
        description.checks.push_back(check_from(*table, layout));

    const Setting own = variant_of(file, read_ids(file, layout, description));
    read_vocabulary(own, description);
    if (const Setting* windows = own.find("windows")) {
        for (const Setting& window : windows->entries()) layout.add_window(window);
    }
    read_setup(own, version == 1, layout, description);
    for (const Setting* table : tables_of(own, "enable", most_global_fields)) {
        allow_field_and(*table, {"on", "off", "set", "clear", "off_to_change"});
        description.enables.emplace_back(layout.claim_switch(*table)).off_to_change =
            table->flag("off_to_change");
    }
    description.start = sequence_from(own, "start", std::nullopt, layout);
    description.poll = sequence_from(own, "poll", std::nullopt, layout);
    description.stop = sequence_from(own, "stop", std::nullopt, layout);
    for (const Setting* table : tables_of(own, "filter", most_global_fields))
        description.filters.push_back(select_from(*table, std::nullopt, layout, description.catalog));
    for (const Setting* table : tables_of(own, "bank", most_counters)) read_bank(*table, layout, description);
    if (description.counters.empty()) file.reject("there is no counter; add a [[bank]].");
    require_a_counter_for_each(own.at("events"), description);
    read_registers(own, layout, description);

    description.has_msrs = layout.has_msrs();
    description.windows = layout.windows();
    description.registers = std::move(layout).finish();
    return description;
}

}  // namespace perfcore::described
