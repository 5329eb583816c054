#include "daemon/names/vendor_names.hpp"

#include <algorithm>
#include <list>
#include <set>

#include <malloc.h>

#include <spdlog/spdlog.h>

#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::daemon {

class VendorNames::Catalog final : public events::Catalog {
public:
    Catalog(const VendorNames& names, std::size_t pmu)
        : events::Catalog(names.pmus_[pmu].own.catalog->formats(), {}), names_(names), pmu_(pmu) {}

    std::vector<events::Alias> aliases() const override { return names_.aliases(pmu_); }
    std::optional<events::Alias> find(std::string_view name) const override {
        return names_.find(pmu_, name);
    }

private:
    const VendorNames& names_;
    std::size_t pmu_;
};

struct VendorNames::Tables {
    struct Entry {
        EventTable table;
        std::vector<std::size_t> pmus;
    };

    std::list<Entry> entries;  // The first has priority.
    std::vector<std::string> mistakes;
    std::vector<std::string> for_other_cpus;
};

VendorNames::VendorNames(std::vector<Pmu> pmus, std::vector<std::filesystem::path> folders,
                         std::function<std::string(Cpu)> cpu_id, bool use_libpfm)
    : pmus_(std::move(pmus)),
      folders_(std::move(folders)),
      cpu_id_(std::move(cpu_id)),
      // libpfm4 does not say which kind of CPU its names are for.
      use_libpfm_(use_libpfm &&
                  std::ranges::count(pmus_, true, [](const Pmu& pmu) { return pmu.own.cpu_pmu; }) <= 1) {
    for (std::size_t pmu = 0; pmu < pmus_.size(); ++pmu) {
        catalogs_.push_back(pmus_[pmu].own);
        catalogs_.back().catalog = extended_.emplace_back(std::make_unique<Catalog>(*this, pmu)).get();
    }
}

VendorNames::~VendorNames() = default;

const VendorNames::Tables& VendorNames::tables() const {
    if (!stale_.exchange(false) && tables_) return *tables_;
    tables_.reset();
    auto tables = std::make_unique<Tables>();
    std::map<Cpu, std::string> ids;
    for (const Pmu& pmu : pmus_) {
        if (!ids.contains(pmu.cpu)) ids[pmu.cpu] = cpu_id_(pmu.cpu);
    }
    const auto add = [&](EventTable table, bool only_kernels) {
        std::set<Cpu> admitted;
        for (const auto& [cpu, id] : ids) {
            if (table.cpus.admits(id)) admitted.insert(cpu);
        }
        std::vector<std::size_t> pmus;
        for (std::size_t index = 0; index < pmus_.size(); ++index) {
            const auto& [own, cpu, is_kernels] = pmus_[index];
            const bool is_meant = table.pmu.empty() ? own.cpu_pmu : events::names_pmu(table.pmu, own.pmu);
            if (is_meant && admitted.contains(cpu) && (is_kernels || !only_kernels)) pmus.push_back(index);
        }
        if (!pmus.empty() || (table.pmu.empty() && !admitted.empty()))
            tables->entries.push_front({std::move(table), std::move(pmus)});
        return !admitted.empty();
    };
    const auto leaving_out_mistakes = [&](const auto& read) {
        try {
            read();
        } catch (const Refusal& refusal) {
            spdlog::warn("Leaving out a table of events. {}", refusal.what());
            tables->mistakes.emplace_back(refusal.what());
        }
    };

    if (std::ranges::any_of(
            pmus_, [](const Pmu& pmu) { return pmu.is_kernels && !pmu.own.catalog->formats().empty(); })) {
        for (EventTable& table : tables_of_our_drivers()) add(std::move(table), true);
    }
    std::vector<std::filesystem::path> files;
    for (const auto& folder : folders_)
        leaving_out_mistakes(
            [&] { std::ranges::copy(data::toml_files_in(folder), std::back_inserter(files)); });
    for (const auto& file : files) {
        leaving_out_mistakes([&] {
            bool is_ours = true;
            for (EventTable& table : read_event_tables(file)) is_ours = add(std::move(table), false);
            if (!is_ours) tables->for_other_cpus.push_back(file);
        });
    }
    if (tables->for_other_cpus.size() < files.size()) tables->for_other_cpus.clear();
    tables_ = std::move(tables);
    ::malloc_trim(0);  // To parse them took several times their size.
    return *tables_;
}

std::optional<events::Alias> VendorNames::find(std::size_t pmu, std::string_view name) const {
    const events::NamedCatalog& own = pmus_[pmu].own;
    if (auto alias = own.catalog->find(name)) return alias;
    const std::scoped_lock lock(mutex_);
    for (const auto& [table, pmus] : tables().entries) {
        if (!std::ranges::binary_search(pmus, pmu)) continue;
        if (const auto found = table.aliases.find(lower_case(name)); found != table.aliases.end())
            return found->second;
    }
    return own.cpu_pmu && use_libpfm_ ? libpfm().find(name) : std::nullopt;
}

std::vector<events::Alias> VendorNames::aliases(std::size_t pmu) const {
    const events::NamedCatalog& own = pmus_[pmu].own;
    std::vector<events::Alias> all = own.catalog->aliases();
    std::map<std::string, std::size_t> known;
    for (std::size_t i = 0; i < all.size(); ++i) known.emplace(lower_case(all[i].name), i);
    const auto add = [&](const events::Alias& alias, bool lists_it, const std::string& remark) {
        if (const auto same = known.find(lower_case(alias.name)); same != known.end()) {
            if (all[same->second].description.empty()) all[same->second].description = alias.description;
        } else if (lists_it) {
            known.emplace(lower_case(alias.name), all.size());
            all.emplace_back(alias).description += remark;
        }
    };

    const std::scoped_lock lock(mutex_);
    for (const auto& [table, pmus] : tables().entries) {
        if (!std::ranges::binary_search(pmus, pmu)) continue;
        const bool is_shared = pmus.size() > 1 && !own.cpu_pmu;
        const std::string remark =
            is_shared ? fmt::format(" (on each of {} PMUs {})", pmus.size(), table.pmu) : "";
        for (const auto& [name, alias] : table.aliases) add(alias, !is_shared || pmu == pmus.front(), remark);
    }
    if (own.cpu_pmu && use_libpfm_) {
        for (const events::Alias& alias : libpfm().aliases()) add(alias, true, "");
    }
    return all;
}

bool VendorNames::is_cpu_event(std::string_view name) const {
    const std::scoped_lock lock(mutex_);
    const auto has_it = [&](const Tables::Entry& entry) {
        return entry.table.pmu.empty() && entry.table.aliases.contains(lower_case(name));
    };
    return std::ranges::any_of(tables().entries, has_it) || (use_libpfm_ && libpfm().find(name));
}

bool VendorNames::try_to_release() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    tables_.reset();
    libpfm_.reset();
    ::malloc_trim(0);
    return true;
}

std::vector<std::string> VendorNames::mistakes() const {
    const std::scoped_lock lock(mutex_);
    return tables().mistakes;
}

std::vector<std::string> VendorNames::for_other_cpus() const {
    const std::scoped_lock lock(mutex_);
    return tables().for_other_cpus;
}

}  // namespace perfcore::daemon
