#include "client/metrics/calculation.hpp"

#include <algorithm>

#include "base/cpu_id.hpp"
#include "base/text.hpp"

namespace perfcore::metrics {

class Calculation::Builder {
public:
    Builder(Calculation& calculation, const Lookup& look_up, const Facts& facts)
        : calculation_(calculation), look_up_(look_up), facts_(facts) {
        calculation_.whole_machine_ = extent_of(facts.cpus);
        calculation_.constants_ = facts.constants;
        calculation_.constants_.insert(calculation_.whole_machine_.begin(),
                                       calculation_.whole_machine_.end());
    }

    /// Returns where its result will be.
    double* add(const Definition& definition) {
        constexpr std::size_t most_steps = 1024;
        const auto [entry, is_new] = results_.try_emplace(&definition);
        if (!is_new && entry->second == nullptr)
            throw Refusal(EINVAL, "{}: the metric {} uses itself.", definition.origin,
                          quote(definition.name));
        if (!is_new) return entry->second;
        if (results_.size() > most_steps)
            throw Refusal(EINVAL, "{}: a metric may use at most {} others.", definition.origin, most_steps);

        if (unconfirmed.empty()) unconfirmed = definition.unconfirmed;
        const std::string formula = formula_here(definition);
        const std::set<std::string> used = variables_of(formula);
        std::map<std::string, double*> variables{{std::string(seconds_variable), &calculation_.seconds_}};
        for (const Term& term : definition.terms) {
            if (used.contains(term.variable)) variables[term.variable] = &input_for(term).count;
            if (used.contains(pmus_variable(term.variable)))
                variables[pmus_variable(term.variable)] = &input_for(term).pmus;
        }
        for (const auto& [variable, name] : definition.uses) {
            if (!used.contains(variable)) continue;
            const Definition* other = look_up_(name, definition);
            if (other == nullptr) {
                throw Refusal(ENOENT, "{}: there is no metric {} on the same PMUs for {} to use.",
                              definition.origin, quote(name), quote(definition.name));
            }
            variables[variable] = add(*other);
        }
        for (const std::string& variable : used) {
            if (!variables.contains(variable)) variables[variable] = constant(variable);
        }
        return entry->second = &calculation_.steps_.emplace_back(Step{Formula(formula, variables)}).result;
    }

    std::vector<Term> terms;
    std::string unconfirmed;
    std::string unknown;  ///< a constant that the machine does not give

private:
    static std::string pmus_variable(const std::string& term) { return "#pmus#" + term; }

    std::string formula_here(const Definition& definition) const {
        const auto answer = [&](const std::string& function, const std::string& argument) -> std::string {
            if (function == "source_count") return pmus_variable(argument);
            if (function == "strcmp_cpuid_str")
                return cpu_id_matches(argument, facts_.cpuid.value_or("")) ? "1" : "0";
            const Term& term = *std::ranges::find(definition.terms, argument, &Term::variable);
            return facts_.has_event(definition.event_on(definition.pmu, term)) ? "1" : "0";
        };
        return without_dead_branches(with_calls_replaced(definition.formula, answer), facts_.constants);
    }

    Input& input_for(const Term& term) {
        const auto same = std::ranges::find_if(
            terms, [&](const Term& each) { return each.event == term.event && each.unit == term.unit; });
        if (same != terms.end()) return calculation_.inputs_[static_cast<std::size_t>(same - terms.begin())];
        terms.push_back(term);
        return calculation_.inputs_.emplace_back();
    }

    double* constant(const std::string& variable) {
        if (!calculation_.constants_.contains(variable)) unknown = variable;
        if (calculation_.whole_machine_.contains(variable)) calculation_.cpus_ = facts_.cpus;
        return &calculation_.constants_[variable];
    }

    Calculation& calculation_;
    const Lookup& look_up_;
    const Facts& facts_;
    std::map<const Definition*, double*> results_;  // null while it is being added
};

Definition Calculation::prepare(const Definition& definition, const Lookup& look_up, const Facts& facts) {
    Definition prepared = definition;
    prepared.calculation = std::make_shared<Calculation>();
    Builder builder(*prepared.calculation, look_up, facts);
    builder.add(definition);
    prepared.terms = std::move(builder.terms);
    prepared.unconfirmed = builder.unconfirmed;
    if (prepared.terms.empty())
        prepared.unavailable = "On this machine, the conditions in its formula leave no event to count.";
    if (!builder.unknown.empty())
        prepared.unavailable =
            fmt::format("Its formula needs {}, which this machine does not give.", builder.unknown);
    return prepared;
}

void Calculation::set_extent(std::span<const double> pmus, const Variables& cpus) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].pmus = i < pmus.size() ? pmus[i] : 1;
    for (const auto& [name, count] : cpus.empty() ? whole_machine_ : cpus) constants_[name] = count;
}

std::optional<double> Calculation::value(std::span<const double> terms, double seconds) {
    ensure(terms.size() == inputs_.size(), "a sample has each term of its metric");
    for (std::size_t i = 0; i < terms.size(); ++i) inputs_[i].count = terms[i];
    seconds_ = seconds;
    std::optional<double> last;
    for (Step& step : steps_) {
        last = step.formula.value();
        step.result = last.value_or(Formula::missing);
    }
    return last;
}

}  // namespace perfcore::metrics
