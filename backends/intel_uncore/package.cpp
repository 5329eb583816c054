#include <algorithm>

#include "backends/intel_uncore/blocks.hpp"
#include "backends/intel_uncore/box.hpp"
#include "backends/intel_uncore/msr_box.hpp"
#include "base/error.hpp"

namespace perfcore::intel_uncore {
namespace {

// Intel's tables give the clock counter 44 bits or 48. Differences modulo 2^44 are right for both.
constexpr unsigned msr_counter_bits = 44;
// Some tables give a CBo four counters, but all agree on the first two.
constexpr unsigned counters_per_box = 2;

std::vector<CounterMsrs> counter_pair(std::uint32_t select, std::uint32_t value) {
    return {{bus::Msr{select}, bus::Msr{value}}, {bus::Msr{select + 1}, bus::Msr{value + 1}}};
}

std::vector<CounterMsrs> cbox_counters(unsigned box) {
    const std::uint32_t base = box == 7 ? 0xF70 : 0x700 + (0x10 * box);
    return counter_pair(base, base + 6);
}

unsigned count_cboxes(bus::Msrs& msrs, const ClientPart& part, unsigned cores) {
    // One of the units is the graphics engine's.
    const auto units = static_cast<unsigned>(msrs.read(bus::Msr{0x396}) & low_bits(4));
    return std::min({std::max(units, 1U) - 1, cores, part.most_cboxes});
}

class ClockPmu final : public BasicPmu {
public:
    using BasicPmu::BasicPmu;

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        if (const std::uint64_t config = config_of(info(), attr.code); config != clockticks) {
            throw Refusal(EINVAL, "{} has no event {:#x}; its only one is clockticks, 0xff.", info().name,
                          config);
        }
        return make_box_event(clockticks, msr_counter_bits, first_counters(1));
    }
};

class CboxPmu : public BasicPmu {
public:
    /// `clock` is given to the one box under which Linux offers the clock counter.
    CboxPmu(PmuInfo info, events::Catalog catalog, const NamedPmu* clock = nullptr)
        : BasicPmu(std::move(info), std::move(catalog)), clock_(clock) {}

    const NamedPmu& owner_of(const EventCode& code) const override {
        return clock_ != nullptr && code.config[0] == clockticks ? *clock_ : *this;
    }

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint32_t config = select_fields_of(info(), attr.code, 0x1F84'FFFF);
        if (config == clockticks) {
            throw Refusal(EINVAL,
                          "{} has no clock counter, since the whole package has only one; open "
                          "uncore_clock/clockticks/.",
                          info().name);
        }
        return make_box_event(config, msr_counter_bits, first_counters(counters_per_box));
    }

private:
    const NamedPmu* clock_;
};

// A CBo whose occupancy events can use only counter 0.
class ArbPmu final : public CboxPmu {
public:
    using CboxPmu::CboxPmu;

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* leader) override {
        auto event = CboxPmu::event_init(attr, leader);
        const std::uint64_t number = attr.code.config[0] & low_bits(8);
        if (number == 0x80 || number == 0x83) event->allowed_counters = first_counters(1);
        return event;
    }
};

}  // namespace

DevicePmus probe_package(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "block", "socket", "cpu_model", "cores"});
    const ClientPart part = client_part(probe.device.at("cpu_model"));
    const auto cores = static_cast<unsigned>(probe.device.at("cores").integer(1, 4096));
    const Cpu cpu = probe.first_cpu_of_socket();
    const auto msrs = probe.buses.open_msrs(probe.device.at("bus"), cpu);
    const auto package = std::make_shared<Package>(Package{.global = part.global});

    const auto describe = [&](std::string name, unsigned counters) {
        return as_uncore({.name = std::move(name),
                          .socket = probe.socket(),
                          .counters = counters,
                          .one_turn = MsrBox::one_turn(*package),
                          .one_swap = Writes{1}});
    };
    DevicePmus pmus;
    const auto offer = [&](std::unique_ptr<BasicPmu> pmu, std::vector<CounterMsrs> counters) {
        pmu->add_instance(cpu, std::make_unique<MsrBox>(msrs, package, std::move(counters), probe.clock));
        pmus.push_back(std::move(pmu));
    };

    auto clock = std::make_unique<ClockPmu>(describe("uncore_clock", 1), catalog_of("clock"));
    if (part.most_cboxes > 0) {
        const unsigned boxes = count_cboxes(*msrs, part, cores);
        const events::Catalog catalog = catalog_of("cbox", part.generation);
        for (unsigned box = 0; box < boxes; ++box) {
            const std::string name = boxes == 1 ? "uncore_cbox" : fmt::format("uncore_cbox_{}", box);
            offer(std::make_unique<CboxPmu>(describe(name, counters_per_box), catalog,
                                            box == 0 ? clock.get() : nullptr),
                  cbox_counters(box));
        }
        offer(std::make_unique<ArbPmu>(describe("uncore_arb", counters_per_box),
                                       catalog_of("arb", part.generation)),
              counter_pair(0x3B2, 0x3B0));
    }
    offer(std::move(clock), {part.clock});
    return pmus;
}

}  // namespace perfcore::intel_uncore
