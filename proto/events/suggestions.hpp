#pragma once

// The ENOENT refusals for names that mean nothing, with the nearest names that do. Internal to the resolver.

#include <span>
#include <string>

#include "proto/events/resolved_event.hpp"

namespace perfcore::events {

/// For a head that is neither a PMU nor an event.
[[noreturn]] void refuse_unknown_head(const EventSyntax& event, std::span<const NamedCatalog> catalogs);

/// For a word between the slashes that is neither an alias nor a term of the PMUs that the head stands for.
[[noreturn]] void refuse_unknown_word(const EventSyntax& event, const Term& term,
                                      std::span<const NamedCatalog> pmus);

}  // namespace perfcore::events
