#include "client/metrics/catalog.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <ranges>

#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "client/metrics/calculation.hpp"

namespace perfcore::metrics {
namespace {

/// As perf has it: NAME_0 has 0 for the `?` of its events. NAME is their group.
Definition instance_of(Definition definition, int number) {
    definition.groups.push_back(definition.name);
    definition.name += fmt::format("_{}", number);
    for (Term& term : definition.terms) {
        for (std::size_t at = 0; (at = term.event.find("=?")) != std::string::npos;)
            term.event.replace(at + 1, 1, std::to_string(number));
    }
    return definition;
}

}  // namespace

/// The definitions that are in force on one machine.
class Catalog::Index {
public:
    Index(const std::vector<File>& files, const Facts& facts) : facts_(facts) {
        for (const File& file : files) {
            if (facts.cpuid && !file.cpus.admits(*facts.cpuid)) continue;
            std::vector<const Definition*> definitions;
            for (const Definition& definition : file.definitions) {
                if (definition.instances.empty()) {
                    definitions.push_back(&definition);
                    continue;
                }
                const double count =
                    facts.has(definition.instances) ? facts.constants.at(definition.instances) : 1;
                for (int number = 0; number < std::min(count, 1024.0); ++number)
                    definitions.push_back(&instances_.emplace_back(instance_of(definition, number)));
            }
            for (const Definition* definition : definitions) {
                std::erase_if(entry_for(*definition).definitions,
                              [&](const Definition* earlier) { return earlier->pmu == definition->pmu; });
            }
            for (const Definition* definition : definitions)
                entry_for(*definition).definitions.push_back(definition);
        }
    }

    /// Adds those that are wanted and new. False if none is wanted.
    bool add_to(std::vector<Metric>& metrics,
                const std::function<bool(const std::string&)>& is_wanted) const {
        const auto has_group = [&](const Definition* each) {
            return std::ranges::any_of(each->groups, is_wanted);
        };
        bool found = false;
        for (const auto& [folded, entry] : entries_) {
            if (!is_wanted(entry.name) && std::ranges::none_of(entry.definitions, has_group)) continue;
            found = true;
            if (std::ranges::count(metrics, entry.name, &Metric::name) == 0)
                metrics.push_back(prepared(entry));
        }
        return found;
    }

    std::vector<std::string> names_and_groups() const {
        std::set<std::string> names;
        for (const auto& [folded, entry] : entries_) {
            names.insert(entry.name);
            for (const Definition* each : entry.definitions)
                names.insert(each->groups.begin(), each->groups.end());
        }
        return {names.begin(), names.end()};
    }

private:
    struct Entry {
        std::string name;  ///< as it was first written
        std::vector<const Definition*> definitions;
    };

    Entry& entry_for(const Definition& definition) {
        return entries_.try_emplace(lower_case(definition.name), Entry{definition.name}).first->second;
    }

    Metric prepared(const Entry& entry) const {
        const Calculation::Lookup look_up = [this](const std::string& name, const Definition& user) {
            return used_by(user, name);
        };
        Metric metric{entry.name};
        for (const Definition* each : entry.definitions) {
            Definition definition = Calculation::prepare(*each, look_up, facts_);
            definition.name = entry.name;
            metric.definitions.push_back(std::make_shared<const Definition>(std::move(definition)));
        }
        return metric;
    }

    // Its events are written in the same way, or they would be looked for on other PMUs.
    const Definition* used_by(const Definition& user, const std::string& name) const {
        const bool is_instance = !user.instances.empty() && !entries_.contains(lower_case(name));
        const auto entry =
            entries_.find(lower_case(is_instance ? name + user.name.substr(user.name.rfind('_')) : name));
        if (entry == entries_.end()) return nullptr;
        const bool is_total = user.combine == Combine::total;
        for (const std::string& pmu : {user.pmu, is_total ? "" : user.pmu}) {
            for (const Definition* each : entry->second.definitions | std::views::reverse) {
                if (each->pmu == pmu && (each->combine == Combine::total) == is_total) return each;
            }
        }
        return nullptr;
    }

    const Facts& facts_;
    std::list<Definition> instances_;
    std::map<std::string, Entry> entries_;  // by their names in lower case
};

Catalog::Catalog(const std::vector<std::string>& files, const std::filesystem::path& folder) {
    const auto add = [&](const std::string& name, const Setting& file) {
        files_.push_back({name, CpuFilter::from(file), read_definitions(file)});
    };
    const auto add_folder = [&](const std::filesystem::path& path) {
        for (const auto& file : data::toml_files_in(path)) add(file, data::read_toml(file));
    };
    for (const std::string& name : data::shipped_names("metrics/"))
        add(name, data::shipped_file(fmt::format("metrics/{}.toml", name)));
    add_folder(folder);
    for (const std::string& path : files) {
        if (std::error_code unreadable; std::filesystem::is_directory(path, unreadable)) {
            add_folder(path);
        } else {
            add(path, data::read_toml(path));
        }
    }
}

std::vector<Metric> Catalog::those(const std::function<bool(const std::string&)>& is_wanted,
                                   const Facts& facts) const {
    std::vector<Metric> metrics;
    Index(files_, facts).add_to(metrics, is_wanted);
    return metrics;
}

std::vector<Metric> Catalog::select(const std::vector<std::string>& lists, const Facts& facts) const {
    const Index index(files_, facts);
    std::vector<Metric> selected;
    for (const std::string& list : lists) {
        for (const std::string_view word : split_at(',', list)) {
            const auto is_wanted = [pattern = lower_case(trimmed(word))](const std::string& name) {
                return glob_matches(pattern, lower_case(name));
            };
            if (index.add_to(selected, is_wanted)) continue;
            const auto has_it = [&](const Definition& each) {
                return is_wanted(each.name) || std::ranges::any_of(each.groups, is_wanted);
            };
            for (const File& file : files_) {
                if (std::ranges::none_of(file.definitions, has_it)) continue;
                throw Refusal(ENOENT, "The metric {} of {} is for another CPU. This one's id is {}.",
                              quote(trimmed(word)), quote(file.name),
                              facts.cpuid.value_or("").empty() ? "unknown" : quote(*facts.cpuid));
            }
            throw Refusal(ENOENT,
                          "There is no metric {}.{} 'perfcore list metrics' shows them all, and 'perfcore "
                          "import' adds perf's.",
                          quote(trimmed(word)), did_you_mean(trimmed(word), index.names_and_groups()));
        }
    }
    return selected;
}

}  // namespace perfcore::metrics
