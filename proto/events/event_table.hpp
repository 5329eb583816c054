#pragma once

#include "base/settings.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::data {

/// Reads one entry of a table `events`.
events::Alias alias_from(const Setting& entry);

/// Reads a table that holds the tables `formats` and `events`, as in config/events/.
events::Catalog catalog_from(const Setting& table);
/// The same for PMUs that share their events and differ in their formats.
events::Catalog catalog_from(const Setting& formats, const Setting& events);

}  // namespace perfcore::data
