#pragma once

// Arithmetic by muparser. Internal to the library.

#include <map>
#include <set>
#include <string>

namespace perfcore::metrics {

using Variables = std::map<std::string, double>;

/// Refuses a formula that is not one expression.
std::set<std::string> variables_of(const std::string& formula);

/// Whether a function has this name.
bool is_reserved(const std::string& name);

/// Refuses with EDOM if any step divides by zero or has no real result.
double calculate(const std::string& formula, Variables variables);

}  // namespace perfcore::metrics
