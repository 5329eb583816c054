#pragma once

#include <span>

#include "client/cli/stat/report.hpp"

namespace perfcore::cli {

/// The means of one or more runs with the same rows, and their standard errors. A row that any run did not
/// count is not counted.
Table averaged(std::span<const Table> runs);

}  // namespace perfcore::cli
