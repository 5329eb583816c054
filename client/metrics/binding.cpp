#include "client/metrics/binding.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <variant>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::metrics {
namespace {

struct Lookup {
    Matches matches;
    std::string why_none;
};

Lookup look_up(const std::string& event, const Resolver& resolve) {
    try {
        return {.matches = resolve(event)};
    } catch (const client::Error& error) {
        const int code = error.code();
        if (code != ENOENT && code != EINVAL && code != EACCES && code != EPERM) throw;
        return {.why_none = error.what()};
    }
}

/// A definition tried on one PMU.
struct Trial {
    proto::Match home;  ///< any event of that PMU, for its CPUs
    std::vector<Matches> events;
    std::string failure;

    void add(const Term& term, const Matches& matches) {
        events.push_back(matches);
        for (const proto::Match& match : matches) {
            if (!term.unit || *term.unit == match.unit) continue;
            fail(fmt::format("{} counts in the unit {}, and the formula needs {}.", match.event,
                             quote(match.unit), quote(*term.unit)));
        }
    }
    void fail(std::string reason) {
        if (failure.empty()) failure = std::move(reason);
    }
};

std::vector<Trial> try_named_pmus(const Definition& definition, const Resolver& resolve) {
    std::vector<Trial> trials;
    for (const proto::Match& pmu : look_up(definition.pmu + "//", resolve).matches) {
        Trial& trial = trials.emplace_back(Trial{.home = pmu});
        for (const Term& term : definition.terms) {
            const Lookup found = look_up(definition.event_on(pmu.pmu, term), resolve);
            if (found.matches.empty()) {
                trial.fail(found.why_none);
            } else {
                trial.add(term, {found.matches.front()});
            }
        }
    }
    return trials;
}

std::vector<Trial> try_events_own_pmus(const Definition& definition, const Resolver& resolve) {
    std::vector<Matches> terms;
    for (const Term& term : definition.terms) {
        Lookup found = look_up(term.event, resolve);
        if (found.matches.empty()) return {{.failure = found.why_none}};
        if (found.matches.size() > 1 && is_software(found.matches.front()))
            return {{.failure = fmt::format("{} stands for several events; name one.", quote(term.event))}};
        terms.push_back(std::move(found.matches));
    }

    const auto hardware =
        std::ranges::find_if(terms, [](const Matches& m) { return !is_software(m.front()); });
    const Matches& homes = hardware != terms.end() ? *hardware : terms.front();
    std::vector<Trial> trials;
    for (const proto::Match& home : homes) {
        Trial& trial = trials.emplace_back(Trial{.home = home});
        const auto joins = [&](const proto::Match& match) {
            return match.pmu == home.pmu || (is_software(match) && !home.uncore && homes.size() == 1);
        };
        for (std::size_t i = 0; i < terms.size(); ++i) {
            if (const auto match = std::ranges::find_if(terms[i], joins); match != terms[i].end()) {
                trial.add(definition.terms[i], {*match});
            } else {
                trial.fail(fmt::format("{} cannot be counted in one group with the events of {}.",
                                       quote(definition.terms[i].event), home.pmu));
            }
        }
    }
    return trials;
}

/// Here `pmu` chooses among the PMUs of an event that several have, such as a hybrid CPU's.
std::vector<Trial> try_all_pmus(const Definition& definition, const Resolver& resolve) {
    if (!definition.pmu.empty() && look_up(definition.pmu + "//", resolve).matches.empty()) return {};
    const auto is_meant = [&](const proto::Match& match) {
        return events::names_pmu(definition.pmu, match.pmu);
    };
    Trial trial{.home = {.pmu = definition.pmu}};
    for (const Term& term : definition.terms) {
        Lookup found = look_up(term.event, resolve);
        if (std::ranges::any_of(found.matches, is_meant)) std::erase_if(found.matches, std::not_fn(is_meant));
        if (found.matches.empty()) return {{.home = trial.home, .failure = found.why_none}};
        trial.add(term, found.matches);
    }
    return {trial};
}

std::vector<Trial> try_definition(const Definition& definition, const Resolver& resolve) {
    if (!definition.unavailable.empty())
        return {{.home = {.pmu = definition.pmu}, .failure = definition.unavailable}};
    if (definition.combine == Combine::total) return try_all_pmus(definition, resolve);
    return definition.pmu.empty() ? try_events_own_pmus(definition, resolve)
                                  : try_named_pmus(definition, resolve);
}

std::vector<Instance> on_each_socket(const std::shared_ptr<const Definition>& definition,
                                     const Trial& trial) {
    const Instance common{.definition = definition,
                          .pmu = trial.home.pmu,
                          .events = trial.failure.empty() ? trial.events : std::vector<Matches>{},
                          .unavailable = trial.failure};
    if (trial.home.cpus.empty()) return {common};

    std::vector<Instance> instances;
    for (std::size_t i = 0; i < trial.home.cpus.size(); ++i) {
        const auto socket = socket_of(trial.home, i);
        const auto same = std::ranges::find(instances, socket, &Instance::socket);
        Instance& instance = same != instances.end() ? *same : instances.emplace_back(common);
        instance.socket = socket;
        instance.cpus.push_back(trial.home.cpus[i]);
    }
    return instances;
}

Instance on_no_pmu(const Metric& metric) {
    std::set<std::string> wanted;
    for (const auto& definition : metric.definitions) wanted.insert(definition->pmu);
    return {.definition = metric.definitions.back(),
            .unavailable = fmt::format("This machine has no PMU {}.", fmt::join(wanted, " or "))};
}

}  // namespace

std::optional<int> socket_of(const proto::Match& match, std::size_t index) {
    return index < match.sockets.size() ? std::optional(match.sockets[index]) : std::nullopt;
}

std::vector<Instance> bind_metric(const Metric& metric, const Resolver& resolve) {
    // The higher standing decides which definition a PMU gets, and of equals the later.
    enum class Standing { works_nowhere, works_elsewhere, works };
    struct Choice {
        Standing standing = Standing::works_nowhere;
        std::size_t definition = 0;
        Trial trial;
    };
    std::vector<Choice> choices;
    bool works_somewhere = false;
    for (std::size_t index = 0; index < metric.definitions.size(); ++index) {
        const auto trials = try_definition(*metric.definitions[index], resolve);
        const bool works = std::ranges::any_of(trials, [](const Trial& t) { return t.failure.empty(); });
        works_somewhere = works_somewhere || works;
        for (const Trial& trial : trials) {
            const Standing if_failed = works ? Standing::works_elsewhere : Standing::works_nowhere;
            Choice choice{trial.failure.empty() ? Standing::works : if_failed, index, trial};
            const auto earlier = std::ranges::find(choices, trial.home.pmu,
                                                   [](const Choice& each) { return each.trial.home.pmu; });
            if (earlier == choices.end()) {
                choices.push_back(std::move(choice));
            } else if (choice.standing >= earlier->standing) {
                *earlier = std::move(choice);
            }
        }
    }

    std::vector<Instance> instances;
    for (const auto& [standing, definition, trial] : choices) {
        if (works_somewhere && standing == Standing::works_nowhere) continue;
        std::ranges::move(on_each_socket(metric.definitions[definition], trial),
                          std::back_inserter(instances));
    }
    if (instances.empty()) instances.push_back(on_no_pmu(metric));
    return instances;
}

Resolver resolver_of(client::Client& client) {
    using Answer = std::variant<Matches, client::Error>;
    return [&client, answers = std::make_shared<std::map<std::string, Answer>>()](const std::string& event) {
        if (!answers->contains(event)) {
            try {
                answers->emplace(event, client.resolve(event));
            } catch (const client::Error& error) {
                answers->emplace(event, error);
            }
        }
        if (const auto* error = std::get_if<client::Error>(&answers->at(event))) throw client::Error(*error);
        return std::get<Matches>(answers->at(event));
    };
}

}  // namespace perfcore::metrics
