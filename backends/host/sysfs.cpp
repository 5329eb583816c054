#include "backends/host/sysfs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <linux/perf_event.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "proto/events/generic_names.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::host {
namespace {

namespace fs = std::filesystem;

/// The first three take addresses as their configs; the others need no sysfs.
constexpr std::array<std::string_view, 5> set_aside{"breakpoint", "kprobe", "uprobe", "software",
                                                    "tracepoint"};
constexpr std::array<std::string_view, 4> attribute_suffixes{".scale", ".unit", ".snapshot", ".per-pkg"};

/// What Linux counts for a generic event on Arm, the preferred name first. Cache events differ between cores.
constexpr auto arm_names = std::to_array<std::pair<perf_hw_id, std::string_view>>({
    {PERF_COUNT_HW_CPU_CYCLES, "cpu_cycles"},
    {PERF_COUNT_HW_INSTRUCTIONS, "inst_retired"},
    {PERF_COUNT_HW_CACHE_REFERENCES, "l1d_cache"},
    {PERF_COUNT_HW_CACHE_MISSES, "l1d_cache_refill"},
    {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "br_retired"},
    {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "pc_write_retired"},
    {PERF_COUNT_HW_BRANCH_MISSES, "br_mis_pred"},
    {PERF_COUNT_HW_BUS_CYCLES, "bus_cycles"},
    {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stall_frontend"},
    {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stall_backend"},
});

std::string required_text(const fs::path& file) {
    auto text = read_text(file);
    if (text && !text->empty()) return std::move(*text);
    const std::string problem = text ? "empty" : errno_text(errno);
    throw Refusal(EINVAL, "{} cannot be read ({}).", quote(file.filename().string()), problem);
}

bool flag_is_set(const fs::path& file) { return read_text(file).value_or("0") != "0"; }

class SysfsReader {
public:
    SysfsReader(const Machine& machine, std::vector<std::string>& warnings)
        : machine_(machine), warnings_(warnings) {}

    std::vector<PmuDescription> read_all(const fs::path& devices) {
        for (const std::string_view name : set_aside) {
            if (const auto type = read_number<std::uint32_t>(devices / name / "type"))
                reserved_.insert(*type);
        }
        std::vector<PmuDescription> pmus;
        for_each_entry(devices, [&](const std::string& name) {
            if (std::ranges::count(set_aside, name) == 0) pmus.push_back(read_pmu(devices / name));
        });
        const bool hybrid = std::ranges::count(pmus, true, &PmuDescription::cpu_pmu) > 1;
        for (PmuDescription& pmu : pmus) pmu.hybrid = hybrid && pmu.cpu_pmu;
        return pmus;
    }

private:
    /// An entry that `visit` refuses becomes a warning.
    template <typename Visit>
    void for_each_entry(const fs::path& folder, Visit visit) {
        for (const std::string& name : list_folder(folder)) {
            try {
                visit(name);
            } catch (const Refusal& refusal) {
                warnings_.push_back(
                    fmt::format("Skipping {}: {}", quote((folder / name).string()), refusal.what()));
            }
        }
    }

    PmuDescription read_pmu(const fs::path& folder) {
        PmuDescription pmu{.name = folder.filename(), .type = read_type(folder)};
        const auto cpumask = read_text(folder / "cpumask");
        const auto cpus = read_text(folder / "cpus");
        pmu.cpu_pmu = cpus || pmu.name == "cpu" || pmu.name == "cpum_cf";  // that is s390's
        pmu.uncore = cpumask && !pmu.cpu_pmu;
        pmu.cpus = online_among(cpus ? cpus : cpumask);
        pmu.has_counters = pmu.name != "msr";  // whose registers run by themselves, for any number of readers
        if (pmu.uncore) pmu.known_driver = known_driver_of(pmu.name);

        std::vector<events::Format> formats;
        for_each_entry(folder / "format", [&](const std::string& name) {
            formats.push_back(events::Format::parse(name, required_text(folder / "format" / name)));
        });
        std::vector<events::Alias> aliases;
        for_each_entry(folder / "events", [&](const std::string& name) {
            if (std::ranges::any_of(attribute_suffixes, [&](auto suffix) { return name.ends_with(suffix); }))
                return;
            events::Alias alias = read_alias(folder / "events" / name);
            if (auto why = why_uncountable(folder / "events" / name, pmu)) {
                pmu.uncountable.push_back({code_of(alias, formats), std::move(*why)});
                alias.listed = false;
            }
            aliases.push_back(std::move(alias));
        });
        if (pmu.cpu_pmu) {
            for (const auto& [generic, name] : arm_names) {
                const auto own = std::ranges::find(aliases, name, &events::Alias::name);
                if (own != aliases.end()) pmu.own_codes.emplace(generic, code_of(*own, formats));
            }
            add_generic_names(aliases);
        }
        pmu.catalog = std::make_unique<events::Catalog>(std::move(formats), std::move(aliases));
        return pmu;
    }

    std::uint32_t read_type(const fs::path& folder) const {
        const std::string text = required_text(folder / "type");
        const auto type = number_in<std::int32_t>(text);
        if (!type || *type < 0) throw Refusal(EINVAL, "its type, {}, is not a PMU's number.", quote(text));
        if (reserved_.contains(static_cast<std::uint32_t>(*type))) {
            throw Refusal(EINVAL, "its type, {}, belongs to another kind of event.", *type);
        }
        return static_cast<std::uint32_t>(*type);
    }

    std::vector<Cpu> online_among(const std::optional<std::string>& list) const {
        const auto online = machine_.cpus();
        if (!list) return {online.begin(), online.end()};
        std::vector<Cpu> cpus;
        if (!list->empty())
            std::ranges::set_intersection(parse_cpu_list(*list), online, std::back_inserter(cpus));
        if (cpus.empty()) throw Refusal(ENODEV, "none of its CPUs is online.");
        return cpus;
    }

    static events::Alias read_alias(const fs::path& file) {
        events::Alias alias{.name = file.filename(),
                            .terms = required_text(file),
                            .unit = read_text(file.string() + ".unit").value_or("")};
        if (const auto text = read_text(file.string() + ".scale")) {
            alias.scale = number_in<double>(*text).value_or(0);
            if (!std::isfinite(alias.scale) || alias.scale <= 0) {
                throw Refusal(EINVAL, "its scale, {}, is not a positive number.", quote(*text));
            }
        }
        return alias;
    }

    std::optional<std::string> why_uncountable(const fs::path& file, const PmuDescription& pmu) const {
        const auto because = [&](std::string_view reason) {
            return fmt::format("{}/{}/ {}; read it with perf instead.", pmu.name, file.filename().string(),
                               reason);
        };
        if (flag_is_set(file.string() + ".snapshot")) {
            return because(
                "is a level and not a count, so the difference of two readings would mean nothing");
        }
        if (flag_is_set(file.string() + ".per-pkg") && !once_per_socket(pmu)) {
            return because(
                "gives its whole package's count on each CPU, so a sum over CPUs would be too large");
        }
        return std::nullopt;
    }

    bool once_per_socket(const PmuDescription& pmu) const {
        std::set<int> sockets;
        for (const Cpu cpu : pmu.cpus) sockets.insert(machine_.socket_of(cpu));
        return pmu.uncore && sockets.size() == pmu.cpus.size();
    }

    static EventCode code_of(events::Alias alias, const std::vector<events::Format>& formats) {
        alias.name = "it";
        const events::Catalog catalog(formats, {std::move(alias)});
        const events::NamedCatalog named{.pmu = "pmu", .catalog = &catalog};
        return events::resolve("pmu/it/", {&named, 1}).front().code;
    }

    static void add_generic_names(std::vector<events::Alias>& aliases) {
        std::set<std::string> taken;
        for (const events::Alias& alias : aliases) taken.insert(lower_case(alias.name));
        for (const events::Alias& generic : events::generic_cpu_aliases()) {
            if (!taken.contains(lower_case(generic.name))) aliases.push_back(generic);
        }
    }

    const Machine& machine_;
    std::vector<std::string>& warnings_;
    std::set<std::uint32_t> reserved_{PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT,
                                      PERF_TYPE_HW_CACHE, PERF_TYPE_BREAKPOINT};
};

}  // namespace

std::vector<PmuDescription> describe_sysfs_pmus(const fs::path& sysfs, const Machine& machine,
                                                std::vector<std::string>& warnings) {
    return SysfsReader(machine, warnings).read_all(sysfs / "bus/event_source/devices");
}

}  // namespace perfcore::host
