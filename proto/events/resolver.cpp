#include "proto/events/resolver.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/events/encoding.hpp"
#include "proto/events/generic_names.hpp"
#include "proto/events/suggestions.hpp"

namespace perfcore::events {
namespace {

using Catalogs = std::span<const NamedCatalog>;

/// A PMU that an event's head leads to, with the alias or the raw code that the head names there.
struct Target {
    std::size_t pmu = 0;
    std::optional<Alias> alias;
    std::optional<std::uint64_t> raw_code;
};
using Targets = std::vector<Target>;

bool is_glob(std::string_view name) { return name.find_first_of("*?[") != std::string_view::npos; }

template <typename Predicate>
Targets pmus_where(Catalogs catalogs, Predicate wanted) {
    Targets targets;
    for (std::size_t pmu = 0; pmu < catalogs.size(); ++pmu) {
        if (wanted(catalogs[pmu])) targets.push_back({pmu});
    }
    return targets;
}

template <typename Lookup>
Targets aliases_by(Catalogs catalogs, Lookup lookup) {
    Targets targets;
    for (std::size_t pmu = 0; pmu < catalogs.size(); ++pmu) {
        if (std::optional<Alias> alias = lookup(catalogs[pmu])) targets.push_back({pmu, std::move(alias)});
    }
    return targets;
}

Targets find_pmus(const std::string& pattern, Catalogs catalogs) {
    const auto is_meant = [&](const std::string& pmu) { return names_pmu(pattern, pmu); };
    Targets targets = pmus_where(catalogs, [&](const NamedCatalog& c) { return c.pmu == pattern; });
    if (targets.empty())
        targets = pmus_where(catalogs, [&](const NamedCatalog& c) { return is_meant(c.pmu); });
    if (targets.empty())
        targets = pmus_where(
            catalogs, [&](const NamedCatalog& c) { return std::ranges::any_of(c.former_names, is_meant); });
    return targets;
}

/// A generic name means the CPU's or the kernel's event, even if an uncore PMU has a `cycles` of its own.
Targets find_generic(const std::string& name, const GenericName& generic, Catalogs catalogs) {
    Targets targets = aliases_by(catalogs, [&](const NamedCatalog& c) {
        const bool at_home = generic.software ? c.pmu == "software" : c.cpu_pmu;
        return at_home ? find_first_alias(c, generic.names) : std::nullopt;
    });
    if (!targets.empty()) return targets;

    targets = aliases_by(catalogs, [&](const NamedCatalog& c) {
        return generic.software ? find_first_alias(c, generic.names) : find_alias(c, name);
    });
    if (!targets.empty()) return targets;
    throw UnsupportedEvent(ENOENT,
                           "No PMU of this machine counts {}; run 'perfcore list' to see what they do count.",
                           quote(name));
}

Targets find_raw(const std::string& name, std::uint64_t code, Catalogs catalogs) {
    Targets targets = pmus_where(catalogs, [](const NamedCatalog& c) { return c.cpu_pmu; });
    for (Target& target : targets) target.raw_code = code;
    if (!targets.empty()) return targets;
    throw UnsupportedEvent(ENOENT,
                           "This machine has no CPU PMU for the raw event {}; name a PMU, as in PMU/{}/.",
                           quote(name), name);
}

/// A PMU's own aliases match in any case, but the names that it has from perf do not.
Targets find_own_aliases(const std::string& name, Catalogs catalogs) {
    return aliases_by(catalogs, [&](const NamedCatalog& c) {
        std::optional<Alias> alias = find_alias(c, name);
        if (!alias || alias->name == name) return alias;
        const auto generic = find_generic_name(alias->name);
        if (generic && (generic->software || alias->numbering != EventCode::Numbering::pmu)) alias.reset();
        return alias;
    });
}

Targets expand_tracepoints(const std::string& pattern, Catalogs catalogs) {
    Targets targets;
    for (std::size_t pmu = 0; pmu < catalogs.size(); ++pmu) {
        for (const Alias& entry : catalogs[pmu].catalog->aliases()) {
            if (!entry.listed || !glob_matches(pattern, entry.name)) continue;
            // A listing may leave out the terms.
            if (auto alias = find_alias(catalogs[pmu], entry.name))
                targets.push_back({pmu, std::move(alias)});
        }
    }
    return targets;
}

/// `cycles:x` parses as a tracepoint, but is an event with a modifier that does not exist.
void refuse_if_bad_modifiers(const std::string& head, Catalogs catalogs) {
    const std::string name = head.substr(0, head.find(':'));
    if (find_generic_name(name) || parse_raw_code(name) || !find_own_aliases(name, catalogs).empty()) {
        Modifiers::parse(head.substr(name.size() + 1));
    }
}

/// libpfm4's names look like tracepoints, and must not need tracefs.
Targets find_tracepoints(const std::string& head, Catalogs catalogs, Effort effort) {
    Targets targets = aliases_by(
        catalogs, [&](const NamedCatalog& c) { return c.cpu_pmu ? find_alias(c, head) : std::nullopt; });
    if (!targets.empty()) return targets;
    try {
        targets = is_glob(head) ? expand_tracepoints(head, catalogs) : find_own_aliases(head, catalogs);
    } catch (const Refusal&) {
        if (effort == Effort::quick) return {};
        refuse_if_bad_modifiers(head, catalogs);
        throw;
    }
    if (targets.empty() && effort == Effort::full) refuse_if_bad_modifiers(head, catalogs);
    return targets;
}

Targets find_targets(const EventSyntax& event, Catalogs catalogs, Effort effort) {
    const std::string& head = event.head;
    if (event.terms) {
        if (Targets pmus = find_pmus(head, catalogs); !pmus.empty()) return pmus;
    }
    if (is_tracepoint(head)) return find_tracepoints(head, catalogs, effort);
    if (const auto generic = find_generic_name(head)) return find_generic(head, *generic, catalogs);
    if (Targets aliases = find_own_aliases(head, catalogs); !aliases.empty()) return aliases;
    if (const auto code = parse_raw_code(head)) return find_raw(head, *code, catalogs);
    return event.terms ? find_pmus("uncore_" + head, catalogs)
                       : Targets{};  // As in perf, that can be left out.
}

}  // namespace

std::string family_of(const std::string& pmu) {
    const auto last = pmu.find_last_not_of("0123456789abcdef");
    const bool numbered = last != std::string::npos && last + 1 < pmu.size() && pmu[last] == '_';
    return numbered ? pmu.substr(0, last) : pmu;
}

bool names_pmu(const std::string& pattern, const std::string& pmu) {
    return glob_matches(pattern, pmu) || glob_matches(pattern, family_of(pmu));
}

bool is_tracepoint_pattern(const EventSyntax& event) {
    return is_tracepoint(event.head) && is_glob(event.head);
}

std::vector<ResolvedEvent> resolve(std::string_view event, Catalogs catalogs, Effort effort) {
    const EventSyntax syntax = parse_event(event);
    const bool may_list = effort == Effort::full;
    if (!may_list && is_tracepoint_pattern(syntax)) return {};
    const Targets targets = find_targets(syntax, catalogs, effort);
    if (targets.empty() && may_list) refuse_unknown_head(syntax, catalogs);

    const std::vector<Term> terms = syntax.terms.value_or(std::vector<Term>{});
    std::vector<ResolvedEvent> events;
    std::vector<NamedCatalog> skipped;
    auto furthest = terms.begin();  // the word to blame is one that stopped the PMU that understood the most
    for (const Target& target : targets) {
        Encoder encoder(catalogs[target.pmu]);
        if (target.alias) encoder.add(*target.alias);
        if (target.raw_code) encoder.add_raw(*target.raw_code);
        auto term = terms.begin();
        while (term != terms.end() && encoder.add(*term)) ++term;

        if (term == terms.end()) {
            events.emplace_back(encoder.encode(syntax.modifiers)).pmu = target.pmu;
        } else {
            skipped.push_back(catalogs[target.pmu]);
            furthest = std::max(furthest, term);
        }
    }
    if (events.empty() && may_list) refuse_unknown_word(syntax, *furthest, skipped);
    // A name reaches the PMUs that list it. Only if none does, it reaches those that merely know it.
    if (std::ranges::any_of(events, &ResolvedEvent::listed))
        std::erase_if(events, [](const auto& each) { return !each.listed; });
    return events;
}

}  // namespace perfcore::events
