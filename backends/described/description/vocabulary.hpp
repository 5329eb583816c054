#pragma once

// A description's formats and events. Internal to the parser.

#include <string>

#include "backends/described/description/description.hpp"

namespace perfcore::described {

/// Reads `[formats]` and `[events]` into `catalog` and `codes`. Refuses formats that overlap, a name that an
/// event string cannot spell, and terms that the formats cannot encode.
void read_vocabulary(const Setting& file, Description& description);

/// The format that a setting names.
const events::Format& format_named(const Setting& name, const events::Catalog& catalog);

/// The codes that match terms such as "event=0x11,port=2".
Pattern pattern_from(const Setting& terms, const events::Catalog& catalog);

/// Reads a condition on terms, such as "event=0x41,port!=0".
Condition condition_from(const Setting& terms, const events::Catalog& catalog);

}  // namespace perfcore::described
