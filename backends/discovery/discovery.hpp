#pragma once

#include <string>

namespace perfcore::discovery {

/// `[[device]]` tables for an operator to review, with comments. It writes no register.
std::string report_this_machine();

}  // namespace perfcore::discovery
