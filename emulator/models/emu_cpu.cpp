// The CPU PMU of the `generic` machine. docs/emulator.md has its registers.

#include <algorithm>
#include <bitset>
#include <vector>

#include "base/error.hpp"
#include "emulator/flow.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator {
namespace {

using Modes = std::bitset<mode_count>;

/// The events of one CPU, which happen at the same rate in every mode and are told apart by it.
class CpuEvents {
public:
    CpuEvents(const Activity& activity, const Clock& clock) : activity_(activity), clock_(clock) {}

    void set_rate(std::uint32_t event, double per_second) {
        Flows flows = flows_of(event);
        for (const Mode mode : all_modes)
            flows[mode].set_rate(per_second, activity_.quadruple_time_in(mode, clock_.now()));
        changed_.insert_or_assign(event, flows);
    }

    std::uint64_t count(std::uint32_t event, Modes modes) const {
        return Flow::whole_events(quadruple_amount(event, modes) / quarters);
    }

    /// How long until `more` events have happened, if nothing changes.
    std::optional<Duration> time_until(std::uint32_t event, Modes modes, std::uint64_t more) const {
        Flow::Amount per_ns = 0;
        for (const Mode mode : all_modes) {
            if (modes[mode])
                per_ns += flows_of(event)[mode].per_ns() * static_cast<unsigned>(activity_.mix()[mode]);
        }
        return time_for_more(quadruple_amount(event, modes), per_ns, more);
    }

private:
    using Flows = std::array<Flow, mode_count>;
    static constexpr std::array all_modes{user_mode, kernel_mode, hv_mode};

    static double typical_rate(std::uint32_t event) {
        switch (event) {
            case 0x03: return 2e7;
            case 0x04: return 9e8;
            case 0x08: return 3e9;
            case 0x10: return 1e7;
            case 0x11: return 2e9;
            case 0x21: return 5e8;
            default: return arbitrary_rate(event, 4e8);
        }
    }

    Flows flows_of(std::uint32_t event) const {
        if (const auto found = changed_.find(event); found != changed_.end()) return found->second;
        const Flow flow(typical_rate(event));
        return {flow, flow, flow};
    }

    Flow::Amount quadruple_amount(std::uint32_t event, Modes modes) const {
        const Flows flows = flows_of(event);
        const Time now = clock_.now();
        Flow::Amount amount = 0;
        for (const Mode mode : all_modes) {
            if (modes[mode]) amount += flows[mode].amount(activity_.quadruple_time_in(mode, now));
        }
        return amount;
    }

    const Activity& activity_;
    const Clock& clock_;
    std::map<std::uint32_t, Flows> changed_;  // by event; the others have their typical rates
};

class CpuWindow final : public Mmio32 {
public:
    CpuWindow(Model& model, const Activity& activity, Clock& clock, std::uint32_t counters)
        : Mmio32(model),
          events(activity, clock),
          clock_(clock),
          counters_(counters),
          next_alarm_(clock, [this] { check_alarms(); }) {}

    using Mmio32::read;
    using Mmio32::write;
    InterruptLine* interrupt() override { return &interrupt_; }

    std::uint32_t read(bus::Reg32 reg) override {
        const auto value = peek(reg.offset);
        if (!value) model_.fault("read", reg.offset);
        if (reg.offset == alarms_at) alarms_ = 0;
        return *value;
    }

    void write(bus::Reg32 reg, std::uint32_t value) override {
        log_.record(clock_.now());
        if (reg.offset < counters_at || !peek(reg.offset)) model_.fault("write", reg.offset);
        Counter& counter = counters_[(reg.offset - counters_at) / stride];
        if (reg.offset % stride == ctrl_field) {
            const std::uint32_t held = count_of(counter);
            counter = {.ctrl = value};
            counter.offset = held - count_of(counter);
        } else if (reg.offset % stride == count_field) {
            counter.offset += value - count_of(counter);
        } else {
            counter.alarm_level = value != 0 ? std::optional(level_of(counter) + value) : std::nullopt;
        }
        schedule_alarm();
    }

    void fill_with_junk() {
        std::ranges::fill(counters_, Counter{.ctrl = 0x80070011, .offset = 0xDEAD1A0B, .alarm_level = 1000});
        schedule_alarm();
    }

    void power_cycle() {
        std::ranges::fill(counters_, Counter{});
        alarms_ = 0;
        next_alarm_.cancel();
    }

    Inspection inspect() {
        Inspection inspection{.write_times = log_.times()};
        for (std::uint32_t offset = 0; offset < counters_at + stride * counters_.size(); offset += 4) {
            if (const auto value = peek(offset)) inspection.registers[offset] = *value;
        }
        inspection.counting =
            std::ranges::any_of(counters_, [](const Counter& counter) { return counter.modes().any(); });
        return inspection;
    }

    /// Whenever the time to the next alarm may have changed.
    void schedule_alarm() {
        std::optional<Duration> soonest;
        for (const Counter& counter : counters_) {
            if (!counter.alarm_level) continue;
            const std::uint32_t left = left_of(counter);
            const auto wait =
                left == 0 ? Duration::zero() : events.time_until(counter.event(), counter.modes(), left);
            if (wait) soonest = std::min(soonest.value_or(Duration::max()), *wait);
        }
        if (soonest) {
            next_alarm_.arm(clock_.now() + *soonest);
        } else {
            next_alarm_.cancel();
        }
    }

    CpuEvents events;

private:
    static constexpr std::uint32_t cap_at = 0x000;
    static constexpr std::uint32_t alarms_at = 0x004;
    static constexpr std::uint32_t counters_at = 0x100;
    static constexpr std::uint32_t stride = 0x10;
    static constexpr std::uint32_t ctrl_field = 0;
    static constexpr std::uint32_t count_field = 4;
    static constexpr std::uint32_t alarm_field = 8;

    struct Counter {
        std::uint32_t ctrl = 0;
        std::uint32_t offset = 0;  // from the event's true count to the register's value
        std::optional<std::uint64_t> alarm_level;

        std::uint32_t event() const { return ctrl & 0xFFFF; }
        Modes modes() const { return ctrl >> 31 != 0 ? Modes(ctrl >> 16) : Modes(); }
    };

    std::uint64_t level_of(const Counter& counter) const {
        return events.count(counter.event(), counter.modes());
    }
    std::uint32_t count_of(const Counter& counter) const {
        return static_cast<std::uint32_t>(level_of(counter)) + counter.offset;
    }
    std::uint32_t left_of(const Counter& counter) const {
        const std::uint64_t level = level_of(counter);
        return static_cast<std::uint32_t>(std::max(counter.alarm_level.value_or(0), level) - level);
    }

    std::optional<std::uint32_t> peek(std::uint32_t offset) {
        if (offset == cap_at) return static_cast<std::uint32_t>(counters_.size());
        if (offset == alarms_at) return alarms_;
        if (offset < counters_at || (offset - counters_at) / stride >= counters_.size()) return std::nullopt;
        const Counter& counter = counters_[(offset - counters_at) / stride];
        switch (offset % stride) {
            case ctrl_field: return counter.ctrl;
            case count_field: return count_of(counter);
            case alarm_field: return left_of(counter);
            default: return std::nullopt;
        }
    }

    void check_alarms() {
        for (unsigned n = 0; n < counters_.size(); ++n) {
            if (!counters_[n].alarm_level || left_of(counters_[n]) != 0) continue;
            counters_[n].alarm_level.reset();
            alarms_ |= 1U << n;
        }
        schedule_alarm();
        if (alarms_ != 0) interrupt_.raise();
    }

    Clock& clock_;
    std::vector<Counter> counters_;
    std::uint32_t alarms_ = 0;
    InterruptLine interrupt_;
    WriteLog log_;
    Timer next_alarm_;
};

class CpuModel final : public Model {
public:
    CpuModel(const Setting& description, EmulatedMachine& machine) {
        description.allow_only({"type", "counters"});
        const auto counters = static_cast<std::uint32_t>(description.at("counters").integer(1, 32));
        for (const Cpu cpu : machine.cpus())
            windows_.try_emplace(cpu, *this, machine.activity(cpu), machine.clock(), counters);
        if (!machine.starts_with_junk()) return;
        for (auto& [cpu, window] : windows_) window.fill_with_junk();
    }

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? &windows_.at(*cpu) : nullptr; }

    void set_rate(const Signal& signal, double per_second) override {
        constexpr double fastest = 0x1p35;
        check_rate("emu_cpu", per_second, fastest);
        for (auto& [cpu, window] : windows_) {
            window.events.set_rate(event_of(signal), per_second);
            window.schedule_alarm();
        }
    }

    std::uint64_t truth(const Signal& signal, Cpu cpu) override {
        Modes modes;
        modes[user_mode] = !signal.exclude.user;
        modes[kernel_mode] = !signal.exclude.kernel;
        modes[hv_mode] = !signal.exclude.hv;
        return windows_.at(cpu).events.count(event_of(signal), signal.exclude.host ? Modes() : modes);
    }

    Inspection inspect(const std::string& /*pmu*/, Cpu cpu) override { return windows_.at(cpu).inspect(); }
    void power_cycle() override {
        for (auto& [cpu, window] : windows_) window.power_cycle();
    }
    void mode_changed(Cpu cpu) override { windows_.at(cpu).schedule_alarm(); }

private:
    static std::uint32_t event_of(const Signal& signal) {
        const std::uint64_t event = signal.code.config[0];
        if (event > 0xFFFF) throw Refusal(ENOENT, "emu_cpu has no event {:#x}.", event);
        return static_cast<std::uint32_t>(event);
    }

    std::map<Cpu, CpuWindow> windows_;
};

}  // namespace

std::unique_ptr<Model> make_emu_cpu(const Setting& description, EmulatedMachine& machine) {
    return std::make_unique<CpuModel>(description, machine);
}

}  // namespace perfcore::emulator
