#include "client/metrics/formula.hpp"

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <limits>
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

constexpr std::array<std::string_view, 3> calls_on_names{"has_event", "source_count", "strcmp_cpuid_str"};

struct OurParser : mu::Parser {
    OurParser() {
        EnableOptimizer(false);  // It would reorder the steps as written.
        DefineNameChars((std::string(ValidNameChars()) + '#').c_str());
        DefineFun("d_ratio", +[](double part, double whole) { return whole == 0 ? 0 : part / whole; });
        DefineFun(
            "mod", +[](double number, double by) { return std::fmod(std::trunc(number), std::trunc(by)); });
    }
};

/// From `at` onwards or backwards to the first of `stops` that is in no brackets, or to the edge of the
/// brackets.
std::size_t scan(std::string_view text, std::size_t at, bool onwards, std::string_view stops) {
    for (int depth = 0; onwards ? at < text.size() : at > 0; onwards ? ++at : --at) {
        const char c = text[onwards ? at : at - 1];
        if (c == '(' || c == ')') depth += (c == '(') == onwards ? 1 : -1;
        if (depth < 0 || (depth == 0 && stops.find(c) != std::string_view::npos)) break;
    }
    return at;
}

/// The end of the branch that begins at `at`, which may hold other conditions.
std::size_t end_of_branch(std::string_view text, std::size_t at) {
    for (int open = 0;; ++at) {
        at = scan(text, at, true, ",?:");
        if (at == text.size() || (text[at] != '?' && (text[at] != ':' || open == 0))) return at;
        open += text[at] == '?' ? 1 : -1;
    }
}

}  // namespace

std::set<std::string> variables_of(const std::string& formula) {
    if (formula.size() > longest_formula)
        throw Refusal(EINVAL, "it is {} bytes long; shorten it to {}.", formula.size(), longest_formula);
    if (assigns(formula)) throw Refusal(EINVAL, "a formula cannot assign; compare with '=='.");
    try {
        thread_local OurParser parser;  // To make one takes longer than to use it.
        parser.ClearVar();
        parser.SetExpr(formula);
        std::set<std::string> names;
        for (const auto& [name, address] : parser.GetUsedVar()) names.insert(name);

        double one = 1;
        for (const std::string& name : names) parser.DefineVar(name, &one);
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

std::string with_calls_replaced(
    std::string formula,
    const std::function<std::string(const std::string&, const std::string&)>& replacement) {
    for (std::size_t open = 0; (open = formula.find('(', open)) != std::string::npos; ++open) {
        const std::string_view before = std::string_view(formula).substr(0, open);
        const auto* function =
            std::ranges::find_if(calls_on_names, [&](auto name) { return before.ends_with(name); });
        const std::size_t close = formula.find(')', open);
        if (function == calls_on_names.end() || close == std::string::npos) continue;
        const std::string argument(trimmed(std::string_view(formula).substr(open + 1, close - open - 1)));
        open -= function->size();
        formula.replace(open, close + 1 - open, replacement(std::string(*function), argument));
    }
    return formula;
}

std::string without_dead_branches(std::string formula, const Variables& constants) {
    for (std::size_t mark = formula.size();
         mark > 0 && (mark = formula.rfind('?', mark - 1)) != std::string::npos;) {
        const std::size_t start = scan(formula, mark, false, ",?:");
        const std::string condition = formula.substr(start, mark - start);
        Variables values = constants;
        std::map<std::string, double*> used;
        const auto is_constant = [&](const std::string& name) {
            return constants.contains(name) && used.emplace(name, &values[name]).second;
        };
        if (!std::ranges::all_of(variables_of(condition), is_constant)) continue;
        const auto holds = Formula(condition, used).value();
        if (!holds) continue;

        const std::size_t colon = end_of_branch(formula, mark + 1);
        const std::size_t end = end_of_branch(formula, colon + 1);
        const std::string taken = *holds != 0 ? formula.substr(mark + 1, colon - mark - 1)
                                              : formula.substr(colon + 1, end - colon - 1);
        formula.replace(start, end - start, taken);
        mark = start;
    }
    return formula;
}

const double Formula::missing = std::numeric_limits<double>::signaling_NaN();

Formula::Formula(const std::string& text, const std::map<std::string, double*>& variables)
    : parser_(std::make_shared<OurParser>()) {
    for (const auto& [name, value] : variables) parser_->DefineVar(name, value);
    parser_->SetExpr(text);
}

// The flags catch what the result alone would hide, as in 1 / (1 / 0) or min(1 / 0, 100).
std::optional<double> Formula::value() const {
    std::feclearexcept(FE_ALL_EXCEPT);
    const double value = parser_->Eval();
    if (std::fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW) != 0 || !std::isfinite(value))
        return std::nullopt;
    return value;
}

}  // namespace perfcore::metrics
