#include "backends/described/described.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "backends/described/counters.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"

namespace perfcore::described {
namespace {

class DescribedPmu final : public BasicPmu {
public:
    DescribedPmu(PmuInfo pmu, std::shared_ptr<const Description> description)
        : BasicPmu(std::move(pmu), description->catalog), description_(std::move(description)) {}

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::vector<unsigned> usable = description_->counters_for(attr.code.config);
        if (usable.empty()) {
            throw Refusal(
                EINVAL,
                "By its description, no counter of {} can count the config words {:#x}; choose an event "
                "from 'perfcore list', or correct the terms.",
                info().name, fmt::join(attr.code.config, ", "));
        }
        auto event = std::make_unique<DescribedEvent>();
        event->code = attr.code.config;
        event->shape.batched = true;  // A description cannot say whether it is, so it may be.
        event->allowed_counters.reset();
        for (const unsigned index : usable) {
            const Counter& counter = description_->counters[index];
            event->allowed_counters.set(index);
            event->shape.bits = counter.bank->width;
            event->shape.peak_per_second =
                std::max(event->shape.peak_per_second, counter.bank->peak_per_second.value_or(0));
            if (counter.fixed_event) event->fixed_counter = index;
        }
        return event;
    }

private:
    std::shared_ptr<const Description> description_;
};

std::string name_of_described(const Probe& probe, const Description& description) {
    const Setting* given = probe.device.find("name");
    std::string name =
        given != nullptr ? pmu_name_from(*given) : fmt::format("{}_{}", description.name, probe.socket());
    // An emulated machine's software PMU is added after the devices.
    if (name == "software" || std::ranges::count(probe.names_taken, name) > 0) {
        (given != nullptr ? *given : probe.device)
            .reject(
                fmt::format("there is a PMU named {} already; give this device a name of its own.", name));
    }
    return name;
}

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "description", "socket", "name"});
    const auto description =
        std::make_shared<const Description>(load_description(probe.device.at("description")));
    PmuInfo info{.name = name_of_described(probe, *description),
                 .driver = "described",
                 .socket = probe.socket(),
                 .uncore = true,
                 .restrictions = {.no_tasks = EINVAL, .no_sampling = EINVAL, .no_exclude = EINVAL}};
    probe.pmu_name = info.name;
    const Cpu cpu = probe.first_cpu_of_socket();

    const Window window{.bytes = description->window_bytes, .read_only = description->is_read_only()};
    auto counters = std::make_unique<Counters>(
        description, probe.buses.open_mmio(probe.device.at("bus"), window), probe.clock);
    if (!description->is_free_running()) info.counters = static_cast<unsigned>(description->counters.size());
    info.one_turn = counters->one_turn();
    info.one_swap = counters->one_swap();

    auto pmu = std::make_unique<DescribedPmu>(std::move(info), description);
    pmu->add_instance(cpu, std::move(counters));
    return only(std::move(pmu));
}

}  // namespace perfcore::described
