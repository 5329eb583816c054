#pragma once

#include "core/base/settings.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::data {

/// Reads a table that holds the tables `formats` and `events`, as in config/events/.
events::Catalog catalog_from(const Setting& table);

}  // namespace perfcore::data
