#include "backends/power/power.hpp"

#include <algorithm>

#include <linux/perf_event.h>

#include "backends/bus/kernel_holder.hpp"
#include "backends/power/constraints.hpp"
#include "backends/power/counters.hpp"
#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"
#include "proto/events/event_table.hpp"
#include "proto/events/generic_names.hpp"

namespace perfcore::power {
namespace {

constexpr bus::Spr spr_pvr{287};
constexpr bus::Spr spr_for_excludes{785};  // MMCR2

/// Eight instructions a cycle at over 4 GHz.
constexpr CounterShape pmc_shape{.bits = 32, .peak_per_second = std::uint64_t{1} << 35};

const char* event_file_of(const Processor& processor) {
    switch (processor.generation) {
        case Generation::power8: return "events/power8.toml";
        case Generation::power9: return "events/power9.toml";
        case Generation::power10: break;
    }
    return processor.is_power10_dd1() ? "events/power10_dd1.toml" : "events/power10.toml";
}

// A generic name that the processor lacks stays known but unlisted, so that it is refused as Linux does.
events::Catalog catalog_of(const Processor& processor) {
    const events::Catalog own = data::catalog_from(data::shipped_file(event_file_of(processor)));
    std::vector<events::Alias> aliases = own.aliases();
    for (events::Alias& generic : events::generic_cpu_aliases()) {
        generic.listed = false;
        if (!own.find(generic.name)) aliases.push_back(std::move(generic));
    }
    return {own.formats(), std::move(aliases)};
}

// Linux tells a cache event that makes no sense here from one that the processor merely lacks.
int errno_for_unmapped(const Processor& processor, const EventCode& code) {
    if (code.numbering != EventCode::Numbering::generic_cache) return EOPNOTSUPP;
    const bool reads = (code.config[0] >> 8 & 0xFF) == PERF_COUNT_HW_CACHE_OP_READ;
    switch (code.config[0] & 0xFF) {
        case PERF_COUNT_HW_CACHE_NODE: return EINVAL;
        case PERF_COUNT_HW_CACHE_DTLB: return reads ? EOPNOTSUPP : EINVAL;
        case PERF_COUNT_HW_CACHE_LL: return processor.is_power10_dd1() ? EINVAL : EOPNOTSUPP;
        default: return EOPNOTSUPP;
    }
}

const PowerEvent& event_of(const Candidate& candidate) {
    return static_cast<const PowerEvent&>(*candidate.event);
}

// A group that has the PMU to itself lands on the same counters whether or not it ran while it was built.
bool is_one_growing_group(std::span<const Candidate> candidates) {
    return std::ranges::any_of(candidates, [](const Candidate& each) { return !each.current; }) &&
           std::ranges::all_of(candidates.subspan(1), &PowerEvent::has_leader, event_of);
}

class PowerPmu final : public BasicPmu {
public:
    PowerPmu(const Processor& processor, bool interrupts, bool through_sysfs, bool kernel_has_pmu)
        : BasicPmu({.name = "cpu",
                    .driver = "power",
                    .counters = last_pmc,
                    .restrictions = {.no_tasks = through_sysfs ? EOPNOTSUPP : 0,  // we see no task switch
                                     .no_sampling = interrupts ? 0 : EOPNOTSUPP},
                    .one_turn = ThreadCounters::reprogramming * 2,
                    .one_swap = ThreadCounters::reprogramming},
                   catalog_of(processor)),
          processor_(processor),
          through_sysfs_(through_sysfs),
          host_pmu_(kernel_has_pmu ? std::optional(info().name) : std::nullopt) {}

    bool is_cpu_pmu() const override { return true; }

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* leader) override {
        if (attr.code.numbering != EventCode::Numbering::pmu) {
            throw Refusal(errno_for_unmapped(processor_, attr.code),
                          "This POWER processor has no event for that generic name; run 'perfcore list' to "
                          "see those that it has.");
        }
        const Code code{attr.code.config[0], attr.code.config[1]};
        validate(processor_, code);
        if (code.wants_ebb()) {
            throw Refusal(EINVAL,
                          "Event {:#x} asks for event-based branches, which only the counted thread itself "
                          "can take; clear config bit 63, or call perf_event_open from that thread.",
                          code.config);
        }
        if (attr.exclude.host) {
            throw Refusal(EOPNOTSUPP,
                          "The POWER PMU cannot count in guests alone; leave out the modifier G.");
        }
        if (through_sysfs_) refuse_use_of_mmcr2(attr.exclude, code);

        auto event = std::make_unique<PowerEvent>();
        event->shape = pmc_shape;
        event->alternatives = alternatives_of(processor_.generation, code, attr.target.task.has_value());
        event->exclude = attr.exclude;
        event->has_leader = leader != nullptr;
        return event;
    }

    std::string remedy_for_misfit() const override {
        return "split the group if its events need the same PMC or disagree on a shared field, and on POWER9 "
               "open an L2 or L3 event that names PMC4 before any other";
    }

    std::optional<std::vector<CounterIndex>> fit(std::span<const Candidate> candidates) const override {
        const bool afresh = is_one_growing_group(candidates);
        std::vector<Applicant> applicants;
        applicants.reserve(candidates.size());
        for (const Candidate& candidate : candidates) {
            Applicant& applicant = applicants.emplace_back(Applicant{event_of(candidate).alternatives});
            if (candidate.current && !afresh) applicant.current = pmc_of(*candidate.current);
        }
        auto counters = place(processor_.generation, applicants);
        if (counters) std::ranges::transform(*counters, counters->begin(), counter_of);
        return counters;
    }

private:
    void refuse_use_of_mmcr2(const Exclude& exclude, const Code& code) const {
        const bool excludes = exclude.user || exclude.kernel || exclude.hv || exclude.idle;
        const bool selects_l2_l3 =
            processor_.generation == Generation::power10 && code.unit() == 6 && code.l2l3_sel() != 0;
        if (!excludes && !selects_l2_l3) return;
        throw Refusal(EOPNOTSUPP, "{} takes MMCR2, which the kernel's SPR files leave out; {}.",
                      excludes ? "To exclude a mode" : "The field l2l3_sel",
                      bus::host_backend_or(host_pmu_, "do without it"));
    }

    Processor processor_;
    bool through_sysfs_;
    std::optional<std::string> host_pmu_;
};

Processor identify(const Setting& device, bus::Sprs& sprs) {
    const auto pvr = static_cast<std::uint32_t>(sprs.read(spr_pvr));
    const auto processor = Processor::from_pvr(pvr, device.flag("bare_metal"));
    if (!processor) {
        device.at("bus").reject_as_unmet(
            fmt::format("its PVR is {:#010x}, and this driver knows only POWER8 to Power11.", pvr));
    }
    return *processor;
}

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "bare_metal"});
    probe.pmu_name = "cpu";
    std::unique_ptr<PowerPmu> pmu;
    for (const Cpu cpu : probe.machine.cpus()) {
        auto sprs = probe.buses.open_sprs(probe.device.at("bus"), cpu);
        const Processor processor = identify(probe.device, *sprs);
        if (!pmu) {
            pmu = std::make_unique<PowerPmu>(processor, sprs->interrupt() != nullptr,
                                             !sprs->reaches(spr_for_excludes),
                                             probe.buses.kernel_has_pmu("cpu"));
        }
        pmu->add_instance(cpu, std::make_unique<ThreadCounters>(processor, std::move(sprs), probe.clock));
    }
    return only(std::move(pmu));
}

}  // namespace perfcore::power
