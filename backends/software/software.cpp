#include "backends/software/software.hpp"

#include <algorithm>

#include <linux/perf_event.h>

#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore::software {
namespace {

// The core counts an event only while its context runs, so one clock serves as cpu-clock and task-clock. As
// in Linux, the exclude flags do not stop it.
struct ClockEvent final : PmuEvent {
    ClockEvent(Clock& clock, bool does_tick) : ticks(does_tick), alarm(clock, [this] { sound_alarm(); }) {}

    bool ticks;
    Timer alarm;
    unsigned starts_outstanding = 0;
};

ClockEvent& clock_event(Binding binding) { return *static_cast<ClockEvent*>(binding.event); }

class Clocks final : public InstanceWithoutRegisters {
public:
    explicit Clocks(const Clock& clock) : InstanceWithoutRegisters(clock), clock_(clock) {}

    Writes cost(const Change& /*change*/) const override { return {}; }

    void apply(const Change& change) override {
        for (const Binding binding : change.stops) {
            if (--clock_event(binding).starts_outstanding == 0) clock_event(binding).alarm.cancel();
        }
        for (const Binding binding : change.starts) ++clock_event(binding).starts_outstanding;
    }

    Reading read(Binding binding, OperationId /*operation*/) override {
        return {clock_event(binding).ticks ? nanoseconds(clock_.now().time_since_epoch()) : 0};
    }

    std::optional<std::uint64_t> set_alarm(Binding binding, std::uint64_t after) override {
        const Duration wait{std::min(after, nanoseconds(std::chrono::hours{24}))};
        if (clock_event(binding).ticks) clock_event(binding).alarm.arm(clock_.now() + wait);
        return std::nullopt;
    }

private:
    const Clock& clock_;
};

class SoftwarePmu final : public BasicPmu {
public:
    explicit SoftwarePmu(Clock& clock)
        : BasicPmu({.name = "software", .driver = "software", .has_registers = false},
                   data::catalog_from(data::shipped_file("events/software.toml"))),
          clock_(clock) {}

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        switch (const std::uint64_t number = attr.code.config[0]) {
            case PERF_COUNT_SW_CPU_CLOCK:
            case PERF_COUNT_SW_TASK_CLOCK: return std::make_unique<ClockEvent>(clock_, true);
            case PERF_COUNT_SW_DUMMY: return std::make_unique<ClockEvent>(clock_, false);
            default:
                throw Refusal(
                    ENOENT,
                    "An emulated machine has no software event {}; choose cpu-clock, task-clock or dummy.",
                    number);
        }
    }

private:
    Clock& clock_;
};

}  // namespace

std::unique_ptr<NamedPmu> make_pmu(const Machine& machine, Clock& clock) {
    auto pmu = std::make_unique<SoftwarePmu>(clock);
    for (const Cpu cpu : machine.cpus()) pmu->add_instance(cpu, std::make_unique<Clocks>(clock));
    return pmu;
}

}  // namespace perfcore::software
