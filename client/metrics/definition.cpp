#include "client/metrics/definition.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/ranges.h>

#include "base/cpu_id.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "client/metrics/formula.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::metrics {
namespace {

constexpr std::size_t most_terms = 64;

std::string checked_name(const std::string& name, const Setting& where, std::string_view marks,
                         std::size_t longest) {
    const auto belongs = [&](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || marks.find(c) != std::string_view::npos;
    };
    if (name.empty() || name.size() > longest ||
        std::isalpha(static_cast<unsigned char>(name.front())) == 0 || !std::ranges::all_of(name, belongs)) {
        where.reject(
            fmt::format("{} is not a name; use a letter and then letters, digits or '{}', {} at most.",
                        quote(name), fmt::join(marks, "', '"), longest));
    }
    return name;
}

std::string metric_name(const Setting& name) { return checked_name(name.text(), name, "_.-%", 128); }

std::string variable_name(const Setting& entry) {
    if (is_reserved(entry.key()) || entry.key() == seconds_variable)
        entry.reject("formulas have their own use for that name; choose another.");
    return checked_name(entry.key(), entry, "_", 64);
}

/// These texts go into rows and labels, where a line break would forge another.
std::string one_line(const Setting& table, std::string_view key) {
    const Setting* setting = table.find(key);
    if (setting == nullptr) return "";
    if (std::ranges::any_of(setting->text(), [](unsigned char c) { return std::iscntrl(c) != 0; }))
        setting->reject("write it on one line, with no control characters.");
    return setting->text();
}

/// Passes a refusal on as one of this line of the file.
template <typename Check>
auto blaming(const Setting& setting, Check check) {
    try {
        return check();
    } catch (const Refusal& refusal) {
        setting.reject(refusal.what());
    }
}

Term read_term(const Setting& entry, const Definition& definition) {
    Term term{.variable = variable_name(entry)};
    if (entry.is<Setting::Table>()) {
        entry.allow_only({"event", "unit"});
        term.event = entry.at("event").text();
        if (const Setting* unit = entry.find("unit")) term.unit = unit->text();
    } else {
        term.event = entry.text();
    }
    if (trimmed(term.event).empty()) entry.reject("name an event.");
    const std::string whole = definition.event_on(definition.pmu, term);
    if (whole != term.event && term.event.find('/') != std::string::npos)
        entry.reject("the metric has a 'pmu', so give only what stands between the slashes.");
    const auto syntax = blaming(entry, [&] { return events::parse_event(whole); });
    if (syntax.head == "duration_time") entry.reject("use 'seconds' in the formula instead.");
    return term;
}

void check_variables(const Definition& definition, const Setting& table) {
    const Setting& formula = table.at("formula");
    std::set<std::string> used;
    const auto note_argument = [&](const std::string& function, const std::string& argument) {
        if (function == "strcmp_cpuid_str") {
            blaming(formula, [&] { return cpu_id_matches(argument, ""); });
        } else if (std::ranges::count(definition.terms, argument, &Term::variable) == 0) {
            formula.reject(fmt::format("{} takes a key of 'events', not {}.", function, quote(argument)));
        } else {
            used.insert(argument);
        }
        return "(1)";
    };
    const std::string arithmetic = with_calls_replaced(definition.formula, note_argument);
    used.merge(blaming(formula, [&] { return variables_of(arithmetic); }));

    std::vector<std::string> known{std::string(seconds_variable)};
    known.insert(known.end(), extent_variables.begin(), extent_variables.end());
    known.insert(known.end(), machine_variables.begin(), machine_variables.end());
    std::vector<const Setting*> given;
    for (const char* key : {"events", "metrics"}) {
        if (table.find(key) == nullptr) continue;
        for (const Setting& entry : table.at(key).entries()) {
            if (std::ranges::count(known, entry.key()) != 0)
                entry.reject("an event has this name; choose another.");
            known.push_back(given.emplace_back(&entry)->key());
        }
    }
    for (const std::string& variable : used) {
        if (std::ranges::count(known, variable) != 0) continue;
        formula.reject(
            fmt::format("{} is neither a key of 'events' nor 'seconds', a key of 'metrics' or a constant.{}",
                        quote(variable), did_you_mean(variable, known)));
    }
    for (const Setting* entry : given) {
        if (!used.contains(entry->key()))
            entry->reject("the formula does not use this event or metric; remove it.");
    }
}

Definition read_definition(const Setting& table) {
    table.allow_only({"name", "groups", "about", "unit", "pmu", "events", "metrics", "formula", "scale",
                      "combine", "grouped", "instances", "unconfirmed"});
    Definition definition{
        .name = metric_name(table.at("name")),
        .about = one_line(table, "about"),
        .unit = one_line(table, "unit"),
        .pmu = one_line(table, "pmu"),
        .formula = table.at("formula").text(),
        .combine = static_cast<Combine>(table.at("combine").choice({"sum", "average", "total"})),
        .grouped = table.flag("grouped", true),
        .unconfirmed = one_line(table, "unconfirmed"),
        .origin = table.origin()};
    if (const Setting* scale = table.find("scale")) definition.scale = scale->number(1e-30, 1e30);
    if (const Setting* groups = table.find("groups"))
        std::ranges::transform(groups->list(), std::back_inserter(definition.groups), metric_name);
    if (const Setting* instances = table.find("instances")) {
        const std::vector<std::string> counts{"#num_chips", "#cores_per_chip"};
        definition.instances = counts[instances->choice(counts)];
    }
    if (definition.unit.find_first_of(",;") != std::string::npos)
        table.at("unit").reject("it is a field of 'perfcore stat -x', so leave out commas and semicolons.");
    if (!definition.pmu.empty())
        blaming(table.at("pmu"), [&] { return events::parse_event(definition.pmu + "//"); });
    std::ranges::replace_if(definition.formula, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');

    if (const Setting* metrics = table.find("metrics")) {
        for (const Setting& entry : metrics->entries())
            definition.uses[variable_name(entry)] = metric_name(entry);
    }
    if (definition.uses.empty() || table.find("events") != nullptr) {
        const Setting& terms = table.at("events");
        if (terms.entries().empty() || terms.entries().size() > most_terms)
            terms.reject(fmt::format("give from 1 to {} events.", most_terms));
        for (const Setting& entry : terms.entries()) definition.terms.push_back(read_term(entry, definition));
    }
    check_variables(definition, table);
    return definition;
}

}  // namespace

std::string Definition::event_on(std::string_view named_pmu, const Term& term) const {
    return named_pmu.empty() || combine == Combine::total ? term.event
                                                          : fmt::format("{}/{}/", named_pmu, term.event);
}

std::vector<Definition> read_definitions(const Setting& file) {
    file.allow_only({"cpuid", "except_cpuid", "metric"});
    std::vector<Definition> definitions;
    std::ranges::transform(file.tables("metric"), std::back_inserter(definitions), read_definition);
    return definitions;
}

}  // namespace perfcore::metrics
