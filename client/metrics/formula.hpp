#pragma once

// Arithmetic by muparser. Internal to the library.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

namespace mu {
class Parser;
}

namespace perfcore::metrics {

using Variables = std::map<std::string, double>;

/// Refuses a formula that is not one expression.
std::set<std::string> variables_of(const std::string& formula);

/// Whether a function has this name.
bool is_reserved(const std::string& name);

/// For has_event, source_count and strcmp_cpuid_str, whose arguments are names and not numbers: puts
/// `replacement(function, argument)` in the place of each call.
std::string with_calls_replaced(
    std::string formula,
    const std::function<std::string(const std::string&, const std::string&)>& replacement);

/// Leaves only the branch that is taken of each `a ? b : c` whose condition has only these variables, so that
/// the other branch's events need not exist.
std::string without_dead_branches(std::string formula, const Variables& constants);

/// A formula that is read once, and then worked out from the variables' values at the time.
class Formula {
public:
    /// What a variable holds when it has no value. Only a branch that uses it fails.
    static const double missing;

    Formula(const std::string& text, const std::map<std::string, double*>& variables);

    /// Nothing if any step divides by zero or has no real result.
    std::optional<double> value() const;

private:
    std::shared_ptr<mu::Parser> parser_;
};

}  // namespace perfcore::metrics
