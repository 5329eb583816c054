#include "backends/intel_uncore/box.hpp"

#include <algorithm>

#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore::intel_uncore {

std::unique_ptr<BoxEvent> make_box_event(std::uint32_t config, unsigned bits, CounterMask allowed) {
    auto event = std::make_unique<BoxEvent>();
    event->select = config == clockticks ? select_enable : config | select_enable;
    event->shape = {.bits = bits, .peak_per_second = box_peak_per_second};
    event->allowed_counters = allowed;
    return event;
}

PmuInfo as_uncore(PmuInfo info) {
    info.driver = "intel_uncore";
    info.uncore = true;
    info.restrictions = {.no_tasks = EINVAL, .no_sampling = EINVAL, .no_exclude = EINVAL};
    return info;
}

events::Catalog catalog_of(std::string_view box, std::string_view generation) {
    const Setting file = data::shipped_file("events/intel_uncore.toml");
    Setting table = file.at(box);
    for (const Setting& names : file.tables("names")) {
        const Setting* more = names.find(box);
        if (more != nullptr &&
            std::ranges::count(names.at("generations").list(), generation, &Setting::text) > 0)
            table.overlay(*more);
    }
    return data::catalog_from(table);
}

std::uint64_t config_of(const PmuInfo& pmu, const EventCode& code) {
    if (code != EventCode{.config = {code.config[0]}})
        throw Refusal(EINVAL, "{} has no filters; leave out config1, config2 and config3.", pmu.name);
    return code.config[0];
}

std::uint32_t select_fields_of(const PmuInfo& pmu, const EventCode& code, std::uint32_t fields) {
    const std::uint64_t config = config_of(pmu, code);
    if (const std::uint64_t stray = config & ~std::uint64_t{fields}; stray != 0) {
        throw Refusal(EINVAL, "{} has no field in the config bits {:#x}; set only bits of {:#x}.", pmu.name,
                      stray, fields);
    }
    if ((config & low_bits(8)) == clockticks && config != clockticks) {
        throw Refusal(EINVAL,
                      "Event 0xff stands for a fixed clock counter, which takes no umask, edge, inv or "
                      "threshold; open clockticks by itself, or choose another event of {}.",
                      pmu.name);
    }
    return static_cast<std::uint32_t>(config);
}

}  // namespace perfcore::intel_uncore
