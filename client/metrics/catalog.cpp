#include "client/metrics/catalog.hpp"

#include <algorithm>
#include <set>

#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::metrics {
namespace {

std::set<std::filesystem::path> files_in(const std::filesystem::path& folder) {
    std::set<std::filesystem::path> files;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        const bool hidden = entry.path().filename().native().starts_with('.');
        if (entry.path().extension() == ".toml" && !hidden) files.insert(entry.path());
    }
    if (error && error != std::errc::no_such_file_or_directory)
        throw Refusal(error.value(), "Cannot read {}: {}.", quote(folder.native()), error.message());
    return files;
}

std::string folded_name(const Metric& metric) { return lower_case(metric.name); }

}  // namespace

Catalog::Catalog(const std::vector<std::string>& files, const std::filesystem::path& folder) {
    for (const std::string& name : data::shipped_names("metrics/"))
        add(data::shipped_file(fmt::format("metrics/{}.toml", name)));
    for (const auto& path : files_in(folder)) add(data::read_toml(path));
    for (const std::string& path : files) add(data::read_toml(path));
}

void Catalog::add(const Setting& file) {
    auto definitions = read_definitions(file);
    const auto metric_for = [&](const Definition& definition) -> Metric& {
        const std::string name = lower_case(definition.name);
        const auto at = std::ranges::lower_bound(metrics_, name, {}, folded_name);
        const bool known = at != metrics_.end() && folded_name(*at) == name;
        return known ? *at : *metrics_.insert(at, {.name = definition.name});
    };
    for (const Definition& definition : definitions) {
        std::erase_if(metric_for(definition).definitions,
                      [&](const auto& earlier) { return earlier->pmu == definition.pmu; });
    }
    for (Definition& definition : definitions) {
        Metric& metric = metric_for(definition);
        definition.name = metric.name;
        metric.definitions.push_back(std::make_shared<const Definition>(std::move(definition)));
    }
}

std::vector<Metric> Catalog::select(const std::vector<std::string>& lists) const {
    std::vector<Metric> selected;
    const auto select_word = [&](std::string_view word) {
        bool found = false;
        for (const Metric& metric : metrics_) {
            if (!glob_matches(lower_case(word), folded_name(metric))) continue;
            found = true;
            if (std::ranges::count(selected, metric.name, &Metric::name) == 0) selected.push_back(metric);
        }
        if (found) return;
        std::vector<std::string> names;
        std::ranges::transform(metrics_, std::back_inserter(names), &Metric::name);
        throw Refusal(ENOENT, "There is no metric {}.{} 'perfcore list metrics' shows them all.", quote(word),
                      did_you_mean(word, names));
    };
    for (const std::string_view list : lists) {
        for (std::size_t start = 0; start <= list.size();) {
            const auto word = list.substr(start, list.find(',', start) - start);
            select_word(trimmed(word));
            start += word.size() + 1;
        }
    }
    return selected;
}

}  // namespace perfcore::metrics
