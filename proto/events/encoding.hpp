#pragma once

// What an event's terms mean on one PMU. Internal to the resolver.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events/resolved_event.hpp"

namespace perfcore::events {

/// The alias of that name. A catalog's failure to look is passed on only for a tracepoint's name, so that an
/// unreadable tracefs does not stand in the way of other events. Its objection to the name always is.
std::optional<Alias> find_alias(const NamedCatalog& pmu, std::string_view name);

/// The first of `names` that the PMU has an alias for.
std::optional<Alias> find_first_alias(const NamedCatalog& pmu, std::span<const std::string> names);

inline bool is_tracepoint(std::string_view name) { return name.find(':') != std::string_view::npos; }

/// The number in `r1a5`, or nothing for any other word.
std::optional<std::uint64_t> parse_raw_code(std::string_view word);

/// The terms that the PMU takes: its formats, then those that every PMU takes.
std::vector<std::string> term_names(const Catalog& catalog);

/// One event in the making: at most one alias, and terms that add to it.
class Encoder {
public:
    explicit Encoder(const NamedCatalog& pmu) : pmu_(&pmu) {}

    void add(Alias alias);
    void add_raw(std::uint64_t code) { terms_.push_back({"config", code}); }
    /// False if the term is a word that means nothing to this PMU.
    [[nodiscard]] bool add(const Term& term);

    /// Leaves ResolvedEvent::pmu to the caller. Refuses unknown, missing and oversized terms with EINVAL.
    ResolvedEvent encode(const Modifiers& modifiers) const;

private:
    bool add_named_alias(const std::string& name);
    bool is_term(std::string_view name) const;
    void apply(const Term& term, ResolvedEvent& event) const;
    void apply_alias(ResolvedEvent& event) const;
    std::string spelling(const Modifiers& modifiers) const;

    const NamedCatalog* pmu_;
    std::optional<Alias> alias_;
    std::vector<Term> terms_;
};

}  // namespace perfcore::events
