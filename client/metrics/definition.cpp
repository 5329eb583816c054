#include "client/metrics/definition.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/metrics/formula.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::metrics {
namespace {

constexpr std::size_t longest_name = 64;
constexpr std::size_t most_terms = 64;

std::string checked_name(const std::string& name, const Setting& where) {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
    const auto belongs = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || name.size() > longest_name || !is_letter(static_cast<unsigned char>(name.front())) ||
        !std::ranges::all_of(name, belongs)) {
        where.reject(
            fmt::format("{} is not a name; use a letter and then letters, digits or '_', {} at most.",
                        quote(name), longest_name));
    }
    return name;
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

Term read_term(const Setting& entry, const std::string& pmu) {
    Term term{.variable = checked_name(entry.key(), entry)};
    if (is_reserved(term.variable) || term.variable == seconds_variable)
        entry.reject("formulas have their own use for that name; choose another.");
    if (entry.is<Setting::Table>()) {
        entry.allow_only({"event", "unit"});
        term.event = entry.at("event").text();
        if (const Setting* unit = entry.find("unit")) term.unit = unit->text();
    } else {
        term.event = entry.text();
    }
    if (trimmed(term.event).empty()) entry.reject("name an event.");
    if (!pmu.empty() && term.event.find('/') != std::string::npos)
        entry.reject("the metric has a 'pmu', so give only what stands between the slashes.");
    const auto syntax = blaming(entry, [&] { return events::parse_event(Definition::event_on(pmu, term)); });
    if (syntax.head == "duration_time") entry.reject("use 'seconds' in the formula instead.");
    return term;
}

void check_variables(const Definition& definition, const Setting& table) {
    const Setting& formula = table.at("formula");
    const auto used = blaming(formula, [&] { return variables_of(definition.formula); });
    std::vector<std::string> known{std::string(seconds_variable)};
    std::ranges::transform(definition.terms, std::back_inserter(known), &Term::variable);
    for (const std::string& variable : used) {
        if (std::ranges::count(known, variable) != 0) continue;
        formula.reject(fmt::format("{} is neither a key of 'events' nor 'seconds'.{}", quote(variable),
                                   did_you_mean(variable, known)));
    }
    for (const Setting& event : table.at("events").entries()) {
        if (!used.contains(event.key())) event.reject("the formula does not use this event; remove it.");
    }
}

Definition read_definition(const Setting& table) {
    table.allow_only({"name", "about", "unit", "pmu", "events", "formula", "combine", "unconfirmed"});
    Definition definition{
        .name = checked_name(table.at("name").text(), table.at("name")),
        .about = one_line(table, "about"),
        .unit = one_line(table, "unit"),
        .pmu = one_line(table, "pmu"),
        .formula = table.at("formula").text(),
        .combine = table.at("combine").choice({"sum", "average"}) == 0 ? Combine::sum : Combine::average,
        .unconfirmed = one_line(table, "unconfirmed"),
        .origin = table.origin()};
    if (definition.unit.find_first_of(",;") != std::string::npos)
        table.at("unit").reject("it is a field of 'perfcore stat -x', so leave out commas and semicolons.");
    if (!definition.pmu.empty())
        blaming(table.at("pmu"), [&] { return events::parse_event(definition.pmu + "//"); });
    std::ranges::replace_if(definition.formula, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');

    const Setting& terms = table.at("events");
    if (terms.entries().empty() || terms.entries().size() > most_terms)
        terms.reject(fmt::format("give from 1 to {} events.", most_terms));
    for (const Setting& entry : terms.entries()) definition.terms.push_back(read_term(entry, definition.pmu));
    check_variables(definition, table);
    return definition;
}

}  // namespace

std::string Definition::event_on(std::string_view pmu, const Term& term) {
    return pmu.empty() ? term.event : fmt::format("{}/{}/", pmu, term.event);
}

std::vector<Definition> read_definitions(const Setting& file) {
    file.allow_only({"metric"});
    std::vector<Definition> definitions;
    std::ranges::transform(file.tables("metric"), std::back_inserter(definitions), read_definition);
    return definitions;
}

}  // namespace perfcore::metrics
