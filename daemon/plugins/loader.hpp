#pragma once

#include <span>

#include "perfcore/plugin.hpp"

namespace perfcore::daemon {

/// Loads those that the `[[plugin]]` tables name, for good, and returns what they add between them. Refuses
/// one that was built for another version, or that a client could have written, before any of its code has
/// run.
Plugin load_plugins(std::span<const Setting> tables);

}  // namespace perfcore::daemon
