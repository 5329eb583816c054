#include "client/cli/exec/offer.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::cli::exec {
namespace {

using events::family_of;

std::set<std::string> kernel_families(const std::filesystem::path& sysfs) {
    std::set<std::string> families;
    std::error_code no_perf_events;
    for (const auto& entry : std::filesystem::directory_iterator(sysfs / pmu_folder, no_perf_events)) {
        if (!is_offered_pmu(entry)) families.insert(family_of(entry.path().filename()));
    }
    return families;
}

std::set<int> online_cpus(const std::filesystem::path& sysfs) {
    const auto file = sysfs / "devices/system/cpu/online";
    std::string list;
    if (!(std::ifstream(file) >> list)) {
        throw Refusal(ENOENT, "Cannot read {}. Mount sysfs, or correct SYSFS_PATH.", quote(file.native()));
    }
    std::set<int> cpus;
    for (const Cpu cpu : parse_cpu_list(list)) cpus.insert(static_cast<int>(cpu));
    return cpus;
}

// An emulated machine can have CPUs that this one lacks, and perf takes its list of CPUs from the real /sys.
// So each of those borrows a spare real one, while there are any. The uncore PMUs, which need few, go first.
std::map<int, int> find_stand_ins(const std::vector<proto::Pmu>& pmus, std::set<int> spare) {
    std::map<int, int> stand_ins;
    for (const bool uncore : {true, false}) {
        std::set<int> wanted;
        for (const proto::Pmu& pmu : pmus) {
            if (pmu.uncore == uncore) wanted.insert(pmu.cpus.begin(), pmu.cpus.end());
        }
        for (const int cpu : wanted) {
            if (spare.erase(cpu) > 0) stand_ins[cpu] = cpu;
        }
        for (const int cpu : wanted) {
            if (!stand_ins.contains(cpu) && !spare.empty())
                stand_ins[cpu] = spare.extract(spare.begin()).value();
        }
    }
    return stand_ins;
}

bool is_cpu_pmu(const proto::Pmu& pmu) {
    return !pmu.uncore && std::ranges::count(pmu.events, "instructions", &proto::NamedEvent::name) > 0;
}

bool is_kernels_cpu_pmu(const OfferedPmu& offered) {
    return offered.stands_for_kernels() && is_cpu_pmu(offered.pmu);
}

// Nobody multiplexes software events and their like, so to turn that off limits nothing.
bool is_limited(const OfferedPmu& offered) {
    const proto::Policy& policy = offered.pmu.policy;
    return policy.counters || !policy.write_limit.empty() ||
           (policy.mux == "off" && (offered.pmu.uncore || is_kernels_cpu_pmu(offered)));
}

Offer own_pmus(std::vector<proto::Pmu> pmus, const std::filesystem::path& sysfs, Notes& notes) {
    // The kernel has these itself, and the real clocks that an emulated `software` imitates.
    std::erase_if(pmus, [](const auto& pmu) { return pmu.driver == "host" || pmu.driver == "software"; });
    const auto taken = kernel_families(sysfs);
    if (pmus.empty()) return {};
    const auto stand_ins = find_stand_ins(pmus, online_cpus(sysfs));

    Offer offer;
    for (const proto::Pmu& pmu : pmus) {
        OfferedPmu offered{pmu, pmu.name, preload::first_type + static_cast<std::uint32_t>(offer.size()),
                           pmu.cpus};
        if (pmu.emulated) {
            if (!std::ranges::all_of(pmu.cpus, [&](int cpu) { return stand_ins.contains(cpu); })) {
                notes.say(
                    "{} is left out: this machine has too few CPUs to stand for the emulated ones. Count "
                    "it with 'perfcore stat'.",
                    pmu.name);
                continue;
            }
            for (int& cpu : offered.cpus) cpu = stand_ins.at(cpu);
        }
        if (const std::string family = family_of(pmu.name); taken.contains(family)) {
            offered.name = "perfcore_" + pmu.name;
            notes.say("{0} is the kernel's here, so the daemon's is called perfcore_{0}.", family);
        }
        offer.push_back(std::move(offered));
    }
    return offer;
}

/// A container may have no sysfs, and programs name these PMUs without it.
std::optional<std::uint32_t> fixed_type_of(const proto::Pmu& pmu, const std::vector<proto::Pmu>& all) {
    if (pmu.driver != "host") return std::nullopt;
    if (pmu.name == "software") return PERF_TYPE_SOFTWARE;
    if (pmu.name == "tracepoint") return PERF_TYPE_TRACEPOINT;
    if (is_cpu_pmu(pmu) && std::ranges::count_if(all, is_cpu_pmu) == 1) return PERF_TYPE_RAW;
    return std::nullopt;
}

}  // namespace

bool is_offered_pmu(const std::filesystem::path& folder) {
    return read_number<std::uint32_t>(folder / "type") >= preload::first_type;
}

Offer make_offer(const std::vector<proto::Pmu>& pmus, const std::filesystem::path& sysfs, Notes& notes) {
    Offer offer = own_pmus(pmus, sysfs, notes);
    // A driver of ours that has taken its device from the kernel's has the same name and encodings.
    for (const proto::Pmu& pmu : pmus) {
        auto type = read_number<std::uint32_t>(sysfs / pmu_folder / pmu.name / "type");
        if (!type) type = fixed_type_of(pmu, pmus);
        if (!pmu.emulated && type && *type < preload::first_type)
            offer.push_back({pmu, pmu.name, *type, pmu.cpus});
    }
    return offer;
}

std::set<std::uint32_t> limited_kernel_types(const Offer& offer) {
    std::set<std::uint32_t> types;
    for (const OfferedPmu& offered : offer) {
        if (!offered.stands_for_kernels() || !is_limited(offered)) continue;
        types.insert(offered.type);
        if (is_kernels_cpu_pmu(offered)) types.insert({PERF_TYPE_HARDWARE, PERF_TYPE_RAW});
    }
    return types;
}

const OfferedPmu* find_pmu(const Offer& offer, std::uint32_t type, int cpu) {
    const auto first_that = [&](auto matches) {
        const auto found = std::ranges::find_if(offer, matches);
        return found != offer.end() ? &*found : nullptr;
    };
    // Generic and raw events go to the PMU that has the raw type, as x86's does, or else to the CPU's own.
    if (type == PERF_TYPE_HARDWARE) type = PERF_TYPE_RAW;
    const OfferedPmu* const named = first_that([&](const OfferedPmu& each) { return each.type == type; });
    if (named != nullptr || type != PERF_TYPE_RAW) return named;
    return first_that([&](const OfferedPmu& each) {
        return is_kernels_cpu_pmu(each) && (cpu < 0 || std::ranges::count(each.cpus, cpu) > 0);
    });
}

}  // namespace perfcore::cli::exec
