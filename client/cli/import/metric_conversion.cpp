#include <algorithm>
#include <set>

#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "client/cli/import/conversion.hpp"
#include "client/cli/import/expression.hpp"
#include "client/cli/import/fields.hpp"
#include "client/metrics/catalog.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli::importer {
namespace {

/// The variables of one formula, which are its events' and metrics' names as far as they can be.
class VariableNames {
public:
    std::string variable_for(const std::string& table, const std::string& meaning) {
        const auto [known, is_new] = variables_.try_emplace({table, meaning});
        if (!is_new) return known->second;
        std::string stem = lower_case(meaning).substr(0, 56);
        std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
        stem.erase(stem.find_last_not_of('_') + 1);
        if (stem.empty() || std::isalpha(static_cast<unsigned char>(stem.front())) == 0 ||
            stem == metrics::seconds_variable || metrics::is_reserved(stem))
            stem.insert(0, "the_");
        std::string variable = stem;
        for (int number = 2; !taken_.insert(variable).second; ++number)
            variable = fmt::format("{}_{}", stem, number);
        lines += fmt::format("{}.{} = {}\n", table, variable, toml_text(meaning));
        return known->second = variable;
    }

    std::string lines;

private:
    std::map<std::pair<std::string, std::string>, std::string> variables_;
    std::set<std::string> taken_;
};

class MetricConverter {
public:
    explicit MetricConverter(std::span<const Entry> entries) {
        for (const metrics::Metric& ours : metrics::Catalog({}, "").select({"*"}))
            shipped_.insert(lower_case(ours.name));
        for (const Entry& entry : entries) {
            if (entry.has("EventName")) events_[{lower_case(entry["EventName"]), cpu_pmu_of(entry)}] = &entry;
            if (entry.has("MetricName"))
                by_name_[{lower_case(entry["MetricName"]), cpu_pmu_of(entry)}] = &entry;
        }
    }

    /// Programs depend on the units and labels of ours, so those keep their names.
    std::string name_of(const Entry& entry) const {
        return (shipped_.contains(lower_case(entry["MetricName"])) ? "perf_" : "") + entry["MetricName"];
    }

    /// Refuses a metric that has to be left out.
    const std::string& text_of(const Entry& entry) {
        if (const auto done = texts_.find(&entry); done != texts_.end()) return done->second;
        if (const auto failed = failures_.find(&entry); failed != failures_.end())
            throw Refusal(failed->second);
        if (depth_ >= 100) throw Refusal(ELOOP, "Its metrics are nested too deeply.");
        ++depth_;
        failures_.emplace(&entry, Refusal(ELOOP, "It uses itself."));
        try {
            texts_[&entry] = converted(entry);
        } catch (const Refusal& refusal) {
            failures_.insert_or_assign(&entry, refusal);
        }
        --depth_;
        return text_of(entry);
    }

private:
    /// An uncore metric's Unit says nothing that its events do not.
    static std::string cpu_pmu_of(const Entry& entry) {
        return entry["Unit"].starts_with("cpu") ? entry["Unit"] : "";
    }

    const Entry* metric_named(const std::string& name, const Entry& user) const {
        for (const std::string& pmu : {cpu_pmu_of(user), std::string()}) {
            const auto found = by_name_.find({lower_case(name), pmu});
            // An entry can be an event and a metric of the same name.
            if (found != by_name_.end() && (found->second != &user || !user.has("EventName")))
                return found->second;
        }
        return nullptr;
    }

    bool keeps_other_mask_bits(const std::string& event, const Entry& user) const {
        const auto terms = events::parse_event(event).terms.value_or(std::vector<events::Term>{});
        const auto typed = std::ranges::find(terms, "umask", &events::Term::name);
        const auto* mask = typed != terms.end() ? std::get_if<std::uint64_t>(&typed->value) : nullptr;
        const auto named = mask != nullptr ? events_.find({lower_case(terms.front().name), cpu_pmu_of(user)})
                                           : events_.end();
        return named != events_.end() && (number_at(*named->second, "UMask") & ~*mask) != 0;
    }

    std::string converted(const Entry& entry) {
        if (entry.has("Compat"))
            throw Refusal(EINVAL, "It is only for PMUs with the identifier {}.", quote(entry["Compat"]));
        VariableNames names;
        std::string doubt;
        const auto variable_for = [&](const std::string& name) {
            const Entry* const other = metric_named(name, entry);
            if (other == nullptr) {
                if (name.ends_with("/R") || name.ends_with(":R"))
                    throw Refusal(EINVAL, "It needs the retirement latency {}, which takes sampling.",
                                  quote(name));
                if (name.find('?') != std::string::npos) with_instances_.insert(&entry);
                if (keeps_other_mask_bits(name, entry))
                    doubt = fmt::format(
                        "As in perf, the umask of {} is added to the event's own, and seems meant to replace "
                        "it.",
                        name);
                return names.variable_for("events", name);
            }
            try {
                text_of(*other);
            } catch (const Refusal& refusal) {
                if (refusal.code() == ELOOP) throw;
                throw Refusal(EINVAL, "It uses {}, which is left out.", quote(name));
            }
            if (with_instances_.contains(other)) with_instances_.insert(&entry);
            return names.variable_for("metrics", name_of(*other));
        };
        const ScaleUnit scaled(entry);
        const std::string formula = formula_from(entry["MetricExpr"], variable_for);

        std::vector<std::string> groups;
        const std::string group_list = entry["MetricGroup"];
        for (const std::string_view group : split_at(';', group_list)) {
            if (!trimmed(group).empty()) groups.emplace_back(trimmed(group));
        }
        std::string text = "\n[[metric]]\nname = " + toml_text(name_of(entry)) + '\n';
        const auto add = [&](const char* key, bool wanted, const std::string& value) {
            if (wanted) text += fmt::format("{} = {}\n", key, value);
        };
        const std::string constraint = entry["MetricConstraint"];
        add("groups", !groups.empty(), toml_list(groups));
        add("about", !description_of(entry).empty(), toml_text(description_of(entry)));
        add("unit", !scaled.unit.empty(), toml_text(scaled.unit));
        add("scale", scaled.scale != 1, fmt::format("{}", scaled.scale));
        add("pmu", !cpu_pmu_of(entry).empty(), toml_text(cpu_pmu_of(entry)));
        add("unconfirmed", !doubt.empty(), toml_text(doubt));
        add("instances", with_instances_.contains(&entry),
            toml_text(entry["AggregationMode"] == "PerCore" ? "#cores_per_chip" : "#num_chips"));
        add("grouped", constraint == "NO_GROUP_EVENTS" || constraint == "NO_GROUP_EVENTS_SMT", "false");
        text += fmt::format("{}formula = {}\ncombine = \"total\"\n", names.lines, toml_text(formula));
        try {
            metrics::read_definitions(data::parse_toml(text, ""));
        } catch (const Refusal& refusal) {
            const std::string_view why =
                refusal.what();  // It begins with a line's number that would mean nothing.
            throw Refusal(EINVAL, "It would be refused at the{}", why.substr(why.find(' ')));
        }
        return text;
    }

    std::set<std::string> shipped_;
    std::map<std::pair<std::string, std::string>, const Entry*> by_name_;  // and by PMU
    std::map<std::pair<std::string, std::string>, const Entry*> events_;
    std::set<const Entry*> with_instances_;
    std::map<const Entry*, std::string> texts_;
    std::map<const Entry*, Refusal> failures_;
    int depth_ = 0;
};

}  // namespace

Converted convert_metrics(const Model& model, std::span<const Entry> entries) {
    Converted converted{.text = heading_for(model)};
    MetricConverter converter(entries);
    for (const Entry& entry : entries) {
        if (!entry.has("MetricName") && !entry.has("MetricExpr")) continue;
        const std::string name = entry[entry.has("MetricName") ? "MetricName" : "ArchStdEvent"];
        ++converted.found;
        try {
            converted.text += converter.text_of(entry);
            ++converted.written;
            if (converter.name_of(entry) != name)
                converted.remarks.push_back(
                    fmt::format("{} is called {}, since perfcore has one of that name.", quote(name),
                                quote(converter.name_of(entry))));
        } catch (const Refusal& refusal) {
            converted.remarks.push_back(fmt::format("{} is left out. {}", quote(name), refusal.what()));
        }
    }
    return converted;
}

}  // namespace perfcore::cli::importer
