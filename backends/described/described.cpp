#include "backends/described/described.hpp"

#include <algorithm>
#include <climits>

#include "backends/described/counters.hpp"
#include "backends/described/description/firmware.hpp"
#include "backends/described/windows.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"

namespace perfcore::described {
namespace {

class DescribedPmu final : public BasicPmu {
public:
    DescribedPmu(PmuInfo pmu, std::shared_ptr<const Description> description, const Counters& counters)
        : BasicPmu(std::move(pmu), description->catalog),
          description_(std::move(description)),
          counters_(counters) {}

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::vector<unsigned> usable = description_->counters_for(attr.code.config);
        if (usable.empty()) {
            throw Refusal(
                EINVAL,
                "By its description, no counter of {} can count this event with {}; choose an event from "
                "'perfcore list', or correct that.",
                info().name, description_->terms_at_fault(attr.code.config));
        }
        auto event = std::make_unique<DescribedEvent>();
        event->code = attr.code.config;
        event->allowed_counters.reset();
        for (const unsigned index : usable) {
            const Counter& counter = description_->counters[index];
            event->allowed_counters.set(index);
            event->shape.bits = counter.bank->width;
            event->shape.batched = event->shape.batched || counter.bank->batched;
            event->shape.peak_per_second =
                std::max(event->shape.peak_per_second, counters_.peak_of(counter).value_or(0));
            if (counter.fixed_event) event->fixed_counter = index;
        }
        return event;
    }

    std::optional<std::vector<CounterIndex>> fit(std::span<const Candidate> candidates) const override {
        const auto code_of = [](const Candidate& each) -> const Config& {
            return static_cast<const DescribedEvent*>(each.event)->code;
        };
        for (std::size_t nth = 1; nth < candidates.size() && !description_->filters.empty(); ++nth) {
            for (const Candidate& earlier : candidates.first(nth)) {
                if (!description_->filters_agree(code_of(earlier), code_of(candidates[nth])))
                    return std::nullopt;
            }
        }
        return BasicPmu::fit(candidates);
    }

    std::string remedy_for_misfit() const override {
        return description_->filters.empty()
                   ? BasicPmu::remedy_for_misfit()
                   : "its counters share filters, so give its events the same, or split the group";
    }

private:
    std::shared_ptr<const Description> description_;
    const Counters& counters_;
};

std::string name_of_described(const Probe& probe, const Description& description) {
    const Setting* given = probe.device.find("name");
    const Setting* const address = probe.bus().find("address");
    Whereabouts device{.socket = probe.socket(), .names_taken = probe.names_taken};
    if (address != nullptr) device.address = static_cast<std::uint64_t>(address->integer(0, INT64_MAX));
    std::string name = given != nullptr
                           ? pmu_name_from(*given)
                           : name_from(description.full_name, device)
                                 .value_or(fmt::format("{}_{}", description.name, device.socket));
    // An emulated machine's software PMU is added after the devices.
    if (name == "software" || std::ranges::count(probe.names_taken, name) > 0) {
        (given != nullptr ? *given : probe.device)
            .reject(
                fmt::format("there is a PMU named {} already; give this device a name of its own.", name));
    }
    return name;
}

Cpu cpu_of_described(const Probe& probe) {
    const Setting* const given = probe.device.find("cpu");
    if (given == nullptr) return probe.first_cpu_of_socket();
    const Cpu cpu{static_cast<int>(given->integer(0, INT_MAX))};
    if (!probe.machine.is_online(cpu) || probe.machine.socket_of(cpu) != probe.socket())
        given->reject_as_unmet(fmt::format("this is not an online CPU of socket {}.", probe.socket()));
    return cpu;
}

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "windows", "description", "socket", "cpu", "name"});
    const Setting file = description_file(probe.device.at("description"));
    const Description typical = parse_description(file);
    PmuInfo info{.name = name_of_described(probe, typical),
                 .driver = "described",
                 .socket = probe.socket(),
                 .uncore = true,
                 .restrictions = {.no_tasks = EINVAL, .no_sampling = EINVAL, .no_exclude = EINVAL}};
    probe.pmu_name = info.name;
    const Cpu cpu = cpu_of_described(probe);

    const auto [description, windows] = open_windows(probe, file, typical, cpu);
    auto counters = std::make_unique<Counters>(description, windows, probe.clock);
    if (!description->is_free_running()) info.counters = static_cast<unsigned>(description->counters.size());
    info.one_turn = counters->one_turn();
    info.one_swap = counters->one_swap();

    auto pmu = std::make_unique<DescribedPmu>(std::move(info), description, *counters);
    pmu->add_instance(cpu, std::move(counters));
    return only(std::move(pmu));
}

}  // namespace perfcore::described
