#include "proto/events/suggestions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/events/encoding.hpp"
#include "proto/events/generic_names.hpp"

namespace perfcore::events {
namespace {

std::vector<Alias> aliases_if_readable(const Catalog& catalog) {
    try {
        return catalog.aliases();
    } catch (const Refusal&) {
        return {};
    }
}

std::vector<std::string> listed_names(std::span<const NamedCatalog> catalogs) {
    std::vector<std::string> names;
    for (const NamedCatalog& pmu : catalogs) {
        for (Alias& alias : aliases_if_readable(*pmu.catalog)) {
            if (alias.listed) names.push_back(std::move(alias.name));
        }
    }
    return names;
}

std::string nearest_events(std::string_view typed, std::span<const NamedCatalog> catalogs) {
    std::vector<std::string> names = listed_names(catalogs);
    std::ranges::move(generic_names(), std::back_inserter(names));
    return did_you_mean(typed, names);
}

/// Suggests whole event strings, `head/alias/`.
std::string nearest_events_of(std::string_view head, std::string_view word,
                              std::span<const std::string> aliases) {
    const auto in_full = [&](std::string_view name) { return fmt::format("{}/{}/", head, name); };
    std::vector<std::string> near;
    for (const std::string& alias : aliases) {
        // Judged without the head, beside which any two short names would look alike.
        if (!did_you_mean(word, {&alias, 1}).empty()) near.push_back(in_full(alias));
    }
    return did_you_mean(in_full(word), near);
}

std::string or_see_list(std::string suggestion) {
    if (suggestion.empty()) return " Run 'perfcore list' to see what there is.";
    return suggestion;
}

}  // namespace

void refuse_unknown_head(const EventSyntax& event, std::span<const NamedCatalog> catalogs) {
    const std::string& head = event.head;
    std::vector<std::string> pmus;
    std::ranges::transform(catalogs, std::back_inserter(pmus), &NamedCatalog::pmu);

    if (event.terms && !is_tracepoint(head)) {
        std::string nearest = did_you_mean(head, pmus);
        if (nearest.empty()) nearest = nearest_events(head, catalogs);
        throw Refusal(ENOENT, "There is no PMU or event {}.{}", quote(head), or_see_list(nearest));
    }
    if (std::ranges::find(pmus, head) != pmus.end()) {
        throw Refusal(ENOENT, "{} is a PMU; name one of its events, as in {}/EVENT/.", quote(head), head);
    }
    // libpfm4's names are listed in perf's spelling.
    std::string dotted =
        lower_case(head.substr(head.find("::") == std::string::npos ? 0 : head.find("::") + 2));
    std::ranges::replace(dotted, ':', '.');
    const bool may_be_tracepoint = std::ranges::count(head, ':') == 1 && head == lower_case(head);
    throw Refusal(
        ENOENT, "There is no {} {}.{}", may_be_tracepoint ? "tracepoint" : "event", quote(head),
        or_see_list(nearest_events(may_be_tracepoint || !is_tracepoint(head) ? head : dotted, catalogs)));
}

void refuse_unknown_word(const EventSyntax& event, const Term& term, std::span<const NamedCatalog> pmus) {
    const auto* value = std::get_if<std::string>(&term.value);
    const std::string& word = value != nullptr ? *value : term.name;

    std::vector<std::string> names = listed_names(pmus);
    std::string nearest = event.terms->size() == 1 ? nearest_events_of(event.head, word, names) : "";
    if (nearest.empty()) {
        for (const NamedCatalog& pmu : pmus)
            std::ranges::move(term_names(*pmu.catalog), std::back_inserter(names));
        nearest = did_you_mean(word, names);
    }
    throw Refusal(ENOENT, "{} has no event or term {}.{}", quote(event.head), quote(word),
                  or_see_list(nearest));
}

}  // namespace perfcore::events
