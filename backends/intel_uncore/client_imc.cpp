#include <algorithm>
#include <array>

#include "backends/intel_uncore/blocks.hpp"
#include "backends/intel_uncore/box.hpp"
#include "backends/intel_uncore/parts.hpp"
#include "base/error.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::intel_uncore {
namespace {

constexpr std::array<std::uint32_t, 5> offsets{0x5050, 0x5054, 0x5040, 0x5044, 0x5048};

struct FreeRunningEvent final : PmuEvent {
    bus::Reg32 counter;
};

bus::Reg32 counter_of(Binding binding) {
    return static_cast<const FreeRunningEvent&>(*binding.event).counter;
}

class FreeRunningCounters final : public PmuInstance {
public:
    FreeRunningCounters(std::shared_ptr<bus::Mmio> window, const Clock& clock)
        : PmuInstance(clock), window_(std::move(window), meter()) {}

    Writes cost(const Change& /*change*/) const override { return {}; }
    void apply(const Change& /*change*/) override {}

    // There is nothing to steer them, so only a second counter can show that the device has gone.
    Reading read(Binding binding, OperationId /*operation*/) override {
        const std::uint32_t value = window_.read(counter_of(binding));
        const auto is_all_ones = [&](std::uint32_t offset) {
            return window_.read(bus::Reg32{offset}) == ~0U;
        };
        if (value == ~0U && std::ranges::all_of(offsets, is_all_ones))
            Control::refuse_all_ones(source_of(binding).reg);
        return {.raw = value};
    }
    void read_controls(std::span<const Binding> /*bindings*/, Controls& /*controls*/) override {}
    CounterSource source_of(Binding binding) const override {
        return {NamedRegister::of("DRAM", counter_of(binding))};
    }

private:
    MeteredMmio window_;
};

class ClientImcPmu final : public BasicPmu {
public:
    using BasicPmu::BasicPmu;

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint64_t config = config_of(info(), attr.code);
        if (config == 0 || config > offsets.size()) {
            throw Refusal(EINVAL, "{} has no event {:#x}; choose one from 1 to {}.", info().name, config,
                          offsets.size());
        }
        auto event = std::make_unique<FreeRunningEvent>();
        event->counter = {offsets[config - 1]};
        // 256 GiB a second, well above any client's memory.
        event->shape = {.bits = 32, .peak_per_second = std::uint64_t{1} << 32};
        return event;
    }
};

}  // namespace

DevicePmus probe_client_imc(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "block", "socket", "cpu_model"});
    if (const Setting& model = probe.device.at("cpu_model"); !client_part(model).has_imc)
        model.reject(
            "this model's memory controller has a layout unknown to this driver; remove the device.");

    auto pmu = std::make_unique<ClientImcPmu>(as_uncore({.name = "uncore_imc", .socket = probe.socket()}),
                                              catalog_of("imc"));
    probe.pmu_name = pmu->info().name;
    auto window = probe.buses.open_mmio(probe.device.at("bus"), {.bytes = 0x6000, .read_only = true});
    pmu->add_instance(probe.first_cpu_of_socket(),
                      std::make_unique<FreeRunningCounters>(std::move(window), probe.clock));
    return only(std::move(pmu));
}

}  // namespace perfcore::intel_uncore
