#include "client/cli/import/perf_tables.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "client/cli/common/command.hpp"

namespace perfcore::cli::importer {
namespace {

namespace fs = std::filesystem;

bool has_mapfile(const fs::path& folder) {
    std::error_code unreadable;
    return is_regular_file(folder / "mapfile.csv", unreadable);
}

/// People name anything from the top of Linux's source down to one model.
std::vector<fs::path> architectures_for(const fs::path& folder) {
    for (const fs::path& above : {folder, folder.parent_path(), folder.parent_path().parent_path()}) {
        if (has_mapfile(above)) return {above};
    }
    std::vector<fs::path> found;
    for (const char* below : {".", "arch", "pmu-events/arch", "tools/perf/pmu-events/arch"}) {
        for (const std::string& name : list_folder(folder / below)) {
            if (has_mapfile(folder / below / name))
                found.push_back((folder / below / name).lexically_normal());
        }
    }
    return found;
}

struct MapRow {
    std::string cpus;
    fs::path folder;
};

// Its lines are CPUID,VERSION,FOLDER,TYPE, under a heading that need not be a comment.
std::vector<MapRow> read_mapfile(const fs::path& architecture) {
    std::vector<MapRow> rows;
    std::ifstream file(architecture / "mapfile.csv");
    for (std::string line; std::getline(file, line);) {
        const auto fields = split_at(',', trimmed(line));
        if (fields.size() < 4 || fields[0].starts_with('#')) continue;
        if (std::error_code absent; is_directory(architecture / trimmed(fields[2]), absent))
            rows.push_back(
                {std::string(trimmed(fields[0])), (architecture / trimmed(fields[2])).lexically_normal()});
    }
    return rows;
}

// The first row that matches is the one that counts, so a row that is not a plain list of ids leaves some to
// earlier ones.
Model model_of(const fs::path& folder, const fs::path& architecture, const std::vector<MapRow>& rows) {
    Model model{folder.filename(), folder, architecture};
    for (auto row = rows.begin(); row != rows.end(); ++row) {
        if (row->folder != folder) continue;
        model.cpus.patterns.push_back(row->cpus);
        if (row->cpus.find_first_of("+*") == std::string::npos) continue;
        const std::string_view start =
            std::string_view(row->cpus).substr(0, row->cpus.find_first_of("[(.*+"));
        for (const MapRow& earlier : std::span(rows.begin(), row)) {
            if (earlier.folder != folder && earlier.cpus.starts_with(start))
                model.cpus.exceptions.push_back(earlier.cpus);
        }
    }
    return model;
}

std::vector<Entry> read_folder(const fs::path& folder) {
    constexpr std::uintmax_t largest = 64 << 20;
    std::vector<Entry> entries;
    for (const std::string& name : list_folder(folder)) {
        const fs::path path = folder / name;
        if (path.extension() != ".json" || !is_regular_file(path)) continue;
        if (file_size(path) > largest)
            throw Refusal(EFBIG, "{} is over the limit of 64 MiB.", quote(path.native()));
        std::ifstream file(path);
        if (!file) throw Refusal(errno, "Cannot read {}: {}.", quote(path.native()), errno_text(errno));
        nlohmann::json list;
        try {
            list = nlohmann::json::parse(file);
        } catch (const nlohmann::json::exception& error) {
            throw Refusal(EINVAL, "{} is not JSON: {}", quote(path.native()), error.what());
        }
        if (name == "metricgroups.json") continue;  // It only describes the groups.
        if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_object))
            throw Refusal(EINVAL, "{} is not a list of events or metrics, as perf's files are.",
                          quote(path.native()));
        for (const auto& object : list) {
            Entry& entry = entries.emplace_back();
            for (const auto& [key, value] : object.items()) {
                if (value.is_string() || value.is_number())
                    entry.fields[key] = value.is_string() ? value.get<std::string>() : value.dump();
            }
        }
    }
    return entries;
}

}  // namespace

Model find_model(const fs::path& folder, const std::optional<std::string>& wanted,
                 const std::function<std::string()>& this_cpu) {
    std::error_code error;
    const fs::path given = fs::canonical(folder, error);
    if (error) throw UsageError("Cannot read {}: {}.", quote(folder.native()), error.message());
    const auto architectures = architectures_for(given);
    if (architectures.empty())
        throw UsageError(
            "There is no mapfile.csv in or around {}. Give tools/perf/pmu-events of Linux's source.",
            quote(folder.native()));

    std::set<std::string> names;
    const auto first_where = [&](const std::function<bool(const MapRow&)>& is_meant) -> std::optional<Model> {
        for (const fs::path& architecture : architectures) {
            const auto rows = read_mapfile(architecture);
            for (const MapRow& row : rows) {
                names.insert(row.folder.filename());
                if (is_meant(row)) return model_of(row.folder, architecture, rows);
            }
        }
        return std::nullopt;
    };
    if (auto model = first_where([&](const MapRow& row) {
            return wanted ? row.folder.filename() == lower_case(*wanted) : row.folder == given;
        }))
        return std::move(*model);
    const std::string id = wanted ? *wanted : this_cpu();
    if (auto model = first_where([&](const MapRow& row) { return cpu_id_matches(row.cpus, id); }))
        return std::move(*model);
    throw UsageError("{} has no model {}.{} It has {}.", quote(folder.native()), quote(id),
                     did_you_mean(id, std::vector(names.begin(), names.end())), fmt::join(names, ", "));
}

std::vector<Entry> read_entries(const Model& model) {
    std::map<std::string, Entry> standard;
    for (Entry& entry : read_folder(model.architecture)) {
        for (const char* key : {"EventName", "MetricName"}) {
            if (entry.has(key)) standard[lower_case(entry[key])] = entry;
        }
    }
    std::vector<Entry> entries = read_folder(model.folder);
    for (Entry& entry : entries) {
        if (!entry.has("ArchStdEvent")) continue;
        if (const auto found = standard.find(lower_case(entry["ArchStdEvent"])); found != standard.end()) {
            entry.fields.insert(found->second.fields.begin(), found->second.fields.end());
            entry.fields.erase("ArchStdEvent");
        }
    }
    return entries;
}

}  // namespace perfcore::cli::importer
