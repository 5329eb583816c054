#include "client/metrics/formula.hpp"

#include <cfenv>
#include <cmath>
#include <string_view>

#include <muParser.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::metrics {
namespace {

constexpr std::size_t longest_formula = 4096;

/// muparser takes a lone `=` for an assignment, where a comparison was meant.
bool assigns(std::string_view formula) {
    for (std::size_t at = 0; at < formula.size(); ++at) {
        const auto pair = formula.substr(at, 2);
        if (pair == "==" || pair == "!=" || pair == "<=" || pair == ">=") {
            ++at;
        } else if (formula[at] == '=') {
            return true;
        }
    }
    return false;
}

void prepare(mu::Parser& parser, const std::string& formula, Variables& variables) {
    parser.EnableOptimizer(false);  // It would reorder the steps as written.
    for (auto& [name, value] : variables) parser.DefineVar(name, &value);
    parser.SetExpr(formula);
}

}  // namespace

std::set<std::string> variables_of(const std::string& formula) {
    if (formula.size() > longest_formula)
        throw Refusal(EINVAL, "it is {} bytes long; shorten it to {}.", formula.size(), longest_formula);
    if (assigns(formula)) throw Refusal(EINVAL, "a formula cannot assign; compare with '=='.");
    try {
        mu::Parser parser;
        Variables variables;
        prepare(parser, formula, variables);
        std::set<std::string> names;
        for (const auto& [name, address] : parser.GetUsedVar()) names.insert(name);

        for (const std::string& name : names) variables[name] = 1;
        prepare(parser, formula, variables);
        parser.Eval();
        if (parser.GetNumResults() != 1)
            throw Refusal(EINVAL, "a comma splits it in two; write decimals with a point, as in 0.5.");
        return names;
    } catch (const mu::ParserError& error) {
        throw Refusal(EINVAL, "{} is not a formula: {}.", quote(formula), quote(error.GetMsg()));
    }
}

bool is_reserved(const std::string& name) {
    static const mu::Parser parser;
    return parser.GetFunDef().contains(name);
}

// The flags catch what the result alone would hide, as in 1 / (1 / 0) or min(1 / 0, 100).
double calculate(const std::string& formula, Variables variables) {
    mu::Parser parser;
    prepare(parser, formula, variables);
    std::feclearexcept(FE_ALL_EXCEPT);
    const double value = parser.Eval();
    if (std::fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW) != 0 || !std::isfinite(value))
        throw Refusal(EDOM, "Its formula divides by zero, or has no finite result.");
    return value;
}

}  // namespace perfcore::metrics
