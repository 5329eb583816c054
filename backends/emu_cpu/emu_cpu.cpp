#include "backends/emu_cpu/emu_cpu.hpp"

#include <algorithm>

#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"
#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore::emu_cpu {
namespace {

using bus::Reg32;

constexpr Reg32 cap{0x000};
constexpr Reg32 alarms{0x004};  // reading clears it
constexpr Reg32 ctrl(CounterIndex n) { return {0x100 + (0x10 * n)}; }
constexpr Reg32 count(CounterIndex n) { return {0x104 + (0x10 * n)}; }
constexpr Reg32 alarm(CounterIndex n) { return {0x108 + (0x10 * n)}; }

constexpr std::uint32_t ctrl_last_event = 0xFFFF;
constexpr std::uint32_t ctrl_user = 1U << 16;
constexpr std::uint32_t ctrl_kernel = 1U << 17;
constexpr std::uint32_t ctrl_hv = 1U << 18;
constexpr std::uint32_t ctrl_enable = 1U << 31;

constexpr CounterShape shape{.bits = 32, .peak_per_second = std::uint64_t{1} << 35};

struct CpuEvent final : PmuEvent {
    std::uint32_t ctrl = 0;
};

class CpuCounters final : public IndependentCounters {
public:
    CpuCounters(std::shared_ptr<bus::Mmio> window, const Clock& clock)
        : IndependentCounters(clock, {.add = {1}, .del = {1}, .add_replaces = true}),
          regs_(std::move(window), meter()),
          owners_(regs_.read(cap) & 0xFF) {
        forget_state();
        regs_.interrupt()->connect([this] { handle_interrupt(); });
    }
    ~CpuCounters() override { regs_.interrupt()->connect(nullptr); }

    Reading read(Binding binding, OperationId /*operation*/) override {
        return {regs_.read(count(binding.counter))};
    }

    void read_controls(std::span<const Binding> bindings, Controls& controls) override {
        for (const Binding each : bindings)
            controls.push_back(Control::read(regs_, "CTRL", ctrl(each.counter)));
    }
    CounterSource source_of(Binding binding) const override {
        return {NamedRegister::of("COUNT", count(binding.counter))};
    }

    Writes alarm_cost() const override { return {1}; }
    std::optional<std::uint64_t> set_alarm(Binding binding, std::uint64_t after) override {
        regs_.write(alarm(binding.counter),
                    static_cast<std::uint32_t>(std::min(after, low_bits(shape.bits))));
        return std::nullopt;
    }

    void forget_state() override {
        std::ranges::fill(owners_, nullptr);
        find_leftovers(first_counters(static_cast<unsigned>(owners_.size())),
                       [&](CounterIndex n) { return (regs_.read(ctrl(n)) & ctrl_enable) != 0; });
    }

private:
    void add(Binding binding) override { give(binding.counter, static_cast<const CpuEvent*>(binding.event)); }
    void del(Binding binding) override { give(binding.counter, nullptr); }

    void give(CounterIndex n, const CpuEvent* event) {
        owners_[n] = event;
        regs_.write(ctrl(n), event != nullptr ? event->ctrl : 0);
    }

    // If the device has stopped answering, every alarm sounds, and the reading that follows reports the
    // fault.
    std::uint32_t pending_alarms() {
        try {
            return regs_.read(alarms);
        } catch (const Refusal&) {
            return ~std::uint32_t{0};
        }
    }

    void handle_interrupt() {
        const std::uint32_t pending = pending_alarms();
        for (CounterIndex n = 0; n < owners_.size(); ++n) {
            if ((pending >> n & 1) != 0 && owners_[n] != nullptr) owners_[n]->sound_alarm();
        }
    }

    MeteredMmio regs_;
    std::vector<const PmuEvent*> owners_;
};

class CpuPmu final : public BasicPmu {
public:
    // Its refusals are those of Linux's driver for Arm's CPU PMU, on which the scenarios in
    // tests/core/model/data/ were recorded.
    explicit CpuPmu(unsigned counters)
        : BasicPmu({.name = "emu_cpu",
                    .driver = "emu_cpu",
                    .counters = counters,
                    .restrictions = {.no_exclude_idle = EOPNOTSUPP},
                    .one_turn = {2},
                    .one_swap = Writes{1},
                    .ignores_disabled_members = true},
                   data::catalog_from(data::shipped_file("events/emu_cpu.toml"))) {}

    bool is_cpu_pmu() const override { return true; }

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint64_t number = attr.code.config[0];
        if (number > ctrl_last_event) {
            throw Refusal(ENOENT, "emu_cpu has no event {:#x}; choose one up to {:#x}.", number,
                          ctrl_last_event);
        }
        auto event = std::make_unique<CpuEvent>();
        event->shape = shape;
        event->allowed_counters = first_counters(*info().counters);
        event->ctrl = ctrl_enable | static_cast<std::uint32_t>(number);
        if (attr.exclude.host) return event;  // the machine has no guests, so that leaves no mode to count in
        if (!attr.exclude.user) event->ctrl |= ctrl_user;
        if (!attr.exclude.kernel) event->ctrl |= ctrl_kernel;
        if (!attr.exclude.hv) event->ctrl |= ctrl_hv;
        return event;
    }
};

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus"});
    probe.pmu_name = "emu_cpu";
    std::unique_ptr<CpuPmu> pmu;
    for (const Cpu cpu : probe.machine.cpus()) {
        auto window = probe.buses.open_mmio(probe.device.at("bus"), {.bytes = 0x300, .cpu = cpu});
        if (window->interrupt() == nullptr)
            probe.device.at("bus").reject("emu_cpu needs a bus with an interrupt.");
        if (!pmu) pmu = std::make_unique<CpuPmu>(window->read(cap) & 0xFF);
        pmu->add_instance(cpu, std::make_unique<CpuCounters>(std::move(window), probe.clock));
    }
    return only(std::move(pmu));
}

}  // namespace perfcore::emu_cpu
