#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "proto/events/resolved_event.hpp"

namespace perfcore::events {

/// A quick effort lists no catalog, and finds nothing where it would have to: for a pattern of tracepoints,
/// and for an unknown name.
enum class Effort { full, quick };

/// Every event that one event string stands for: a bare alias, a PMU glob or a PMU name without `_N` can
/// stand for several. Refuses an unknown PMU or event with ENOENT, suggesting the nearest names, and bad
/// syntax or terms with EINVAL. One of perf's generic names, or `rHEX`, that no PMU here offers is no typing
/// mistake, and is refused with an UnsupportedEvent.
std::vector<ResolvedEvent> resolve(std::string_view event, std::span<const NamedCatalog> catalogs,
                                   Effort effort = Effort::full);

/// A PMU's name without its `_N`, where N may be hexadecimal, as when it is an address.
std::string family_of(const std::string& pmu);
/// Whether a name, a name without `_N` or a glob stands for this PMU.
bool names_pmu(const std::string& pattern, const std::string& pmu);

bool is_tracepoint_pattern(const EventSyntax& event);

}  // namespace perfcore::events
