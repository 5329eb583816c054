#pragma once

// What the resolver takes, and what it gives.

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/event_code.hpp"
#include "proto/events/catalog.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::events {

struct NamedCatalog {
    std::string pmu;
    const Catalog* catalog = nullptr;
    bool cpu_pmu = false;                   ///< a CPU's own PMU, to which `rHEX` goes
    std::vector<std::string> former_names;  ///< tried only for a word that no PMU's present name answers to
};

/// An event on one PMU, encoded.
struct ResolvedEvent {
    std::size_t pmu = 0;  ///< an index into the catalogs
    EventCode code;
    Modifiers modifiers;
    std::uint64_t period = 0;  ///< from `period=`
    std::string unit;
    double scale = 1;
    bool listed = true;    ///< false if it was named by an alias that is not advertised
    std::string spelling;  ///< an event string that resolves to this event alone
    std::string warning;   ///< that of the alias
};

/// ENOENT for an event that perf would print as `<not supported>`.
class UnsupportedEvent : public Refusal {
public:
    using Refusal::Refusal;
};

}  // namespace perfcore::events
