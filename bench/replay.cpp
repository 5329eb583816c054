#include "bench/replay.hpp"

#include <cmath>

#include <fmt/format.h>

#include "core/core.hpp"
#include "daemon/service/hardware.hpp"

namespace perfcore::bench {

std::vector<Outcome> replay(const Trace& trace, std::span<const std::size_t> order, Mux mux,
                            std::size_t repeats) {
    static const daemon::Configuration configuration = daemon::load_configuration({.machine = "generic"});
    constexpr Cpu cpu{0};
    const Policy policy{.mux = mux, .counters = counters};
    const double ticks_per_second = std::chrono::duration<double>{1} / policy.mux_interval;

    ManualClock clock;
    const auto kernel = host::real_kernel();  // which an emulated machine never calls
    const daemon::Hardware hardware(configuration, clock, {*kernel});
    const auto& [driver, model, accesses] = hardware.find("emu_cpu");
    Core core(clock, hardware.machine());
    ManagedPmu& pmu = core.add_pmu(*driver, policy, false);

    std::vector<emulator::Signal> signals;
    std::vector<Event*> events;
    for (const std::size_t column : order) {
        const std::string name = fmt::format("emu_cpu/event={}/", column);
        const EventCode code = hardware.resolve(name).at(0).code;
        signals.push_back({pmu.name(), code});
        events.push_back(&core.open(pmu, {.code = code, .target = {.cpu = cpu}}, nullptr, {name}));
    }

    const std::vector<double>* previous = nullptr;
    for (std::size_t tick = 0; tick < repeats * trace.intervals.size(); ++tick) {
        const auto& interval = trace.intervals[tick % trace.intervals.size()];
        for (std::size_t i = 0; i < order.size(); ++i) {
            if (previous == nullptr || (*previous)[order[i]] != interval[order[i]])
                model->set_rate(signals[i], interval[order[i]] * ticks_per_second);
        }
        previous = &interval;
        clock.advance(policy.mux_interval);
    }

    std::vector<Outcome> outcomes;
    const std::vector<Count> counts = core.read(events);
    for (std::size_t i = 0; i < counts.size(); ++i) {
        const auto truth = static_cast<double>(model->truth(signals[i], cpu));
        if (truth == 0) continue;
        const Estimate estimate = counts[i].since_reset();
        Outcome& outcome = outcomes.emplace_back();
        outcome.error = std::abs(static_cast<double>(estimate.scaled.value_or(0)) - truth) / truth;
        if (estimate.margin) outcome.margin = static_cast<double>(*estimate.margin) / truth;
    }
    core.close_all(events);
    return outcomes;
}

}  // namespace perfcore::bench
