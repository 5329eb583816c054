#include <algorithm>
#include <set>

#include "backends/intel_uncore/blocks.hpp"
#include "backends/intel_uncore/box.hpp"
#include "base/error.hpp"
#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::intel_uncore {
namespace {

// Counters 0 to 3 take any event, and the fixed one comes after them.
constexpr CounterIndex fixed_counter = 4;

class ChannelCounters final : public IndependentCounters {
public:
    ChannelCounters(std::shared_ptr<bus::Mmio> config_space, const Clock& clock)
        : IndependentCounters(clock, {.add = {1}, .del = {1}, .add_replaces = true}),
          config_space_(std::move(config_space), meter()) {}

    Writes cost(const Change& change) const override {
        return IndependentCounters::cost(change) + Writes{needs_reset(change) ? 1U : 0U};
    }

    void apply(const Change& change) override {
        if (needs_reset(change)) {
            // Resets the controls and the counters, and lifts any freeze that an earlier owner left.
            config_space_.write(box_control, 0x1'0003);
            is_reset_ = true;
        }
        IndependentCounters::apply(change);
    }

    // Freezing the box would also keep the two words together, but costs writes and loses events.
    Reading read(Binding binding, OperationId /*operation*/) override {
        const bus::Reg32 low = low_half(binding.counter);
        return {.raw = bus::read_split(config_space_, bus::Reg32{low.offset + 4}, low)};
    }

    void read_controls(std::span<const Binding> bindings, Controls& controls) override {
        Control::read(config_space_, "BOX_CTL", box_control, freeze).require(0);
        for (const Binding each : bindings)
            controls.push_back(Control::read(config_space_, "CTL", control(each.counter)));
    }
    CounterSource source_of(Binding binding) const override {
        return {NamedRegister::of("CTR", low_half(binding.counter))};
    }

    bool has_leftovers() const override { return leftover().has_value(); }
    void clear_one_leftover() override { config_space_.write(leftover().value(), 0); }
    void forget_state() override { is_reset_ = false; }

private:
    static constexpr bus::Reg32 box_control{0xF4};
    static constexpr std::uint32_t freeze = 1U << 8;

    static bus::Reg32 low_half(CounterIndex counter) {
        return {counter == fixed_counter ? 0xD0 : 0xA0 + (8 * counter)};
    }
    static bus::Reg32 control(CounterIndex counter) {
        return {counter == fixed_counter ? 0xF0 : 0xD8 + (4 * counter)};
    }

    void add(Binding binding) override { config_space_.write(control(binding.counter), select_of(binding)); }
    void del(Binding binding) override { config_space_.write(control(binding.counter), 0); }

    bool needs_reset(const Change& change) const { return !is_reset_ && !change.starts.empty(); }

    std::optional<bus::Reg32> leftover() const {
        for (CounterIndex counter = 0; counter <= fixed_counter; ++counter) {
            if ((config_space_.read(control(counter)) & select_enable) != 0) return control(counter);
        }
        return std::nullopt;
    }

    mutable MeteredMmio config_space_;
    bool is_reset_ = false;
};

class ChannelPmu final : public BasicPmu {
public:
    ChannelPmu(std::int64_t channel, const Machine& machine)
        : BasicPmu(as_uncore({.name = fmt::format("uncore_imc_{}", channel),
                              .counters = fixed_counter + 1,
                              .one_turn = {3},
                              .one_swap = Writes{1}}),
                   catalog_of("channel")),
          machine_(machine) {}

    Cpu home_cpu(Cpu asked) const override {
        const auto home = std::ranges::find(info().cpus, machine_.socket_of(asked),
                                            [&](Cpu cpu) { return machine_.socket_of(cpu); });
        if (home != info().cpus.end()) return *home;
        throw Refusal(ENODEV, "The socket of CPU {} was offline when perfcored started; restart it.", asked);
    }

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint32_t config = select_fields_of(info(), attr.code, 0xFF84'FFFF);
        return make_box_event(
            config, 48,
            config == clockticks ? CounterMask{}.set(fixed_counter) : first_counters(fixed_counter));
    }

private:
    const Machine& machine_;
};

}  // namespace

DevicePmus probe_channel(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "block", "cpu_model", "channel"});
    if (const Setting& model = probe.device.at("cpu_model"); model.integer(0, 0xFF) != 0x2D)
        model.reject(
            "this driver knows only the channels of Sandy Bridge-EP; give 0x2d, or remove the device.");

    auto pmu = std::make_unique<ChannelPmu>(probe.device.at("channel").integer(0, 3), probe.machine);
    probe.pmu_name = pmu->info().name;
    std::set<int> sockets;
    for (const Cpu cpu : probe.machine.cpus()) {
        if (!sockets.insert(probe.machine.socket_of(cpu)).second) continue;
        pmu->add_instance(
            cpu,
            std::make_unique<ChannelCounters>(
                probe.buses.open_mmio(probe.device.at("bus"), {.bytes = 0x100, .cpu = cpu}), probe.clock));
    }
    return only(std::move(pmu));
}

}  // namespace perfcore::intel_uncore
