// The PCI configuration space of a Sandy Bridge-EP memory channel, with a copy for each socket. Reset values
// and event rates are invented.

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "emulator/models/intel_uncore/traffic.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator::intel_uncore {
namespace {

class ChannelBox final : public Mmio32 {
public:
    ChannelBox(Model& model, const EmulatedMachine& machine, Traffic& traffic, std::uint32_t device_id)
        : Mmio32(model),
          machine_(machine),
          traffic_(traffic),
          device_id_(device_id),
          synced_(machine.uptime()) {
        if (!machine.starts_with_junk()) return;
        control_ = allow_freeze | freeze;
        for (Counter& counter : counters_) counter.select = (enable | 0x0304) & counter.select_bits();
    }

    // Comes before every change, so that rates and controls have been constant since `synced_`.
    void catch_up(Duration now) {
        const bool frozen = control_ == (allow_freeze | freeze);
        for (Counter& counter : counters_) {
            const Source source = counter.is_fixed() ? clock_source : Source{0, counter.select};
            const bool has_signal = counter.is_fixed() || source.event() != 0xFF;
            if (frozen || !has_signal || (counter.select & enable) == 0) continue;
            counter.value += traffic_.count(source, now) - traffic_.count(source, synced_);
            counter.value &= low_bits(48);
        }
        synced_ = now;
    }

    void power_cycle() {
        control_ = 0;
        for (Counter& counter : counters_) counter = {counter.select_at, counter.low_at};
    }

    Inspection inspect() {
        const bool counting =
            std::ranges::any_of(counters_, [](const Counter& each) { return (each.select & enable) != 0; });
        return {.registers = registers(), .write_times = log_.times(), .counting = counting};
    }

private:
    static constexpr std::uint32_t control_at = 0xF4;
    static constexpr std::uint32_t reset_selects = 1U << 0;
    static constexpr std::uint32_t reset_counters = 1U << 1;
    static constexpr std::uint32_t freeze = 1U << 8;
    static constexpr std::uint32_t allow_freeze = 1U << 16;
    static constexpr std::uint32_t enable = 1U << 22;

    struct Counter {
        std::uint32_t select_at = 0;
        std::uint32_t low_at = 0;
        std::uint32_t select = 0;
        std::uint64_t value = 0xFFFF'FFFF'FF00;  // at `synced_`

        bool is_fixed() const { return select_at == 0xF0; }
        std::uint32_t select_bits() const { return is_fixed() ? 0x0050'0000 : 0xFFD4'FFFF; }
    };

    // The two words of a counter are live and not latched, so a carry can fall between two reads.
    RegisterValues registers() {
        catch_up(machine_.uptime());
        RegisterValues all{{0x00, (device_id_ << 16) | 0x8086}, {control_at, control_}};
        for (const Counter& counter : counters_) {
            all.insert({{counter.select_at, counter.select},
                        {counter.low_at, counter.value & low_bits(32)},
                        {counter.low_at + 4, counter.value >> 32}});
        }
        return all;
    }

    using Mmio32::read;
    using Mmio32::write;

    std::uint32_t read(bus::Reg32 reg) override {
        return static_cast<std::uint32_t>(model_.look_up(registers(), "read", reg.offset));
    }

    void write(bus::Reg32 reg, std::uint32_t value) override {
        const auto within = [&](std::uint32_t defined) {
            if ((value & ~defined) != 0) model_.fault("write of a reserved bit", reg.offset);
            return value;
        };
        log_.record(machine_.clock().now());
        catch_up(machine_.uptime());
        if (reg.offset == control_at) {
            set_control(within(reset_selects | reset_counters | freeze | allow_freeze));
            return;
        }
        for (Counter& counter : counters_) {
            if (reg.offset == counter.select_at) {
                counter.select = within(counter.select_bits());
            } else if (reg.offset == counter.low_at) {
                counter.value = (counter.value & ~low_bits(32)) | value;
            } else if (reg.offset == counter.low_at + 4) {
                counter.value = (std::uint64_t{within(0xFFFF)} << 32) | (counter.value & low_bits(32));
            } else {
                continue;
            }
            return;
        }
        model_.fault("write", reg.offset);
    }

    // The resets spare the fixed counter, so that a driver cannot come to rely on more.
    void set_control(std::uint32_t value) {
        control_ = value & (freeze | allow_freeze);
        for (Counter& counter : counters_) {
            if (counter.is_fixed()) continue;
            if ((value & reset_selects) != 0) counter.select = 0;
            if ((value & reset_counters) != 0) counter.value = 0;
        }
    }

    const EmulatedMachine& machine_;
    Traffic& traffic_;
    std::uint32_t device_id_;
    Duration synced_;
    std::uint32_t control_ = 0;
    std::array<Counter, 5> counters_{{{0xD8, 0xA0}, {0xDC, 0xA8}, {0xE0, 0xB0}, {0xE4, 0xB8}, {0xF0, 0xD0}}};
    WriteLog log_;
};

class ChannelModel final : public Model {
public:
    ChannelModel(std::size_t channel, const EmulatedMachine& machine)
        : machine_(machine), traffic_([channel](Source raw) {
              return raw == clock_source ? 8e8 : arbitrary_rate(raw.select + (channel << 16), 8e7);
          }) {
        constexpr std::array<std::uint32_t, 4> device_ids{0x3CB0, 0x3CB1, 0x3CB4, 0x3CB5};
        for (const Cpu cpu : machine.cpus())
            boxes_.try_emplace(machine.socket_of(cpu), *this, machine, traffic_, device_ids[channel]);
    }

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? &box_of(*cpu) : nullptr; }

    void set_rate(const Signal& signal, double per_second) override {
        const Duration now = machine_.uptime();
        for (auto& [socket, box] : boxes_) box.catch_up(now);
        traffic_.set_rate(source_of(signal), per_second, now);
    }

    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override {
        return traffic_.count(source_of(signal), machine_.uptime());
    }

    Inspection inspect(const std::string& /*pmu*/, Cpu cpu) override { return box_of(cpu).inspect(); }
    void power_cycle() override {
        for (auto& [socket, box] : boxes_) box.power_cycle();
    }

private:
    static Source source_of(const Signal& signal) {
        const std::uint64_t config = signal.code.config[0];
        const Source source{0, static_cast<std::uint32_t>(config)};
        if ((config & ~0xFF84'FFFFULL) != 0 || (source.event() == 0xFF && source != clock_source))
            throw Refusal(EINVAL, "{} has no event {:#x}; name one that opens.", signal.pmu, config);
        return source;
    }

    ChannelBox& box_of(Cpu cpu) { return boxes_.at(machine_.socket_of(cpu)); }

    const EmulatedMachine& machine_;
    Traffic traffic_;
    std::map<int, ChannelBox> boxes_;
};

}  // namespace

std::unique_ptr<Model> make_channel(const Setting& description, EmulatedMachine& machine) {
    description.allow_only({"type", "channel"});
    return std::make_unique<ChannelModel>(static_cast<std::size_t>(description.at("channel").integer(0, 3)),
                                          machine);
}

}  // namespace perfcore::emulator::intel_uncore
