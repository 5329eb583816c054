// A CXL Performance Monitoring Unit. The register map is that of Linux's driver. Reset values, event rates
// and the timing of an overflow are invented, and are no claim about silicon.

#include <algorithm>

#include "base/error.hpp"
#include "emulator/models/cxl/block.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator::cxl {
namespace {

constexpr std::uint32_t capability_at = 0x000;
constexpr std::uint32_t status_at = 0x010;
constexpr std::uint32_t freeze_at = 0x018;
constexpr std::uint32_t event_capabilities_at = 0x100;
constexpr std::uint32_t configurations_at = 0x200;
constexpr std::uint32_t filters_at = 0x400;
constexpr std::uint32_t data_at = 0xC00;
constexpr std::uint32_t block_end = 0xE00;

// Which of `count` 64-bit registers from `first` on is at an offset.
std::optional<unsigned> index_of(std::uint32_t offset, std::uint32_t first, std::size_t count) {
    if (offset < first || offset % 8 != 0 || (offset - first) / 8 >= count) return std::nullopt;
    return (offset - first) / 8;
}

class CpmuModel final : public Model, private bus::Mmio {
public:
    CpmuModel(const Setting& description, const EmulatedMachine& machine)
        : clock_(machine.clock()),
          started_(clock_.now()),
          design_(description),
          block_(design_, traffic_),
          alarm_(clock_, [this] { on_alarm(); }) {
        if (machine.starts_with_junk()) block_.fill_with_junk();
        set_alarm();
    }

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? nullptr : static_cast<bus::Mmio*>(this); }

    void set_rate(const Signal& signal, double per_second) override {
        check_rate(signal.pmu, per_second, design_.peak_per_second);
        catch_up();
        traffic_.set_rate(selection_of(signal), per_second, block_.now());
        set_alarm();
    }

    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override {
        catch_up();
        return static_cast<std::uint64_t>(traffic_.stream(selection_of(signal)).events(block_.now()));
    }

    Inspection inspect(const std::string& /*pmu*/, Cpu /*cpu*/) override {
        catch_up();
        Inspection inspection{.write_times = log_.times(), .counting = !removed() && block_.counting()};
        for (std::uint32_t offset = 0; offset < block_end; offset += 4) {
            if (const auto wide = wide_register(offset)) inspection.registers[offset] = *wide;
            if (const auto filter = filter_register(offset)) inspection.registers[offset] = *filter;
        }
        return inspection;
    }

    void power_cycle() override {
        catch_up();
        block_.reset();
        set_alarm();
    }

private:
    InterruptLine* interrupt() override { return design_.interrupt ? &line_ : nullptr; }

    std::uint64_t read(bus::Reg64 reg) override {
        catch_up();
        const auto value = wide_register(reg.offset);
        if (!value) fault("64-bit read", reg.offset);
        return removed() ? ~std::uint64_t{0} : *value;
    }

    std::uint32_t read(bus::Reg32 reg) override {
        catch_up();
        const auto value = filter_register(reg.offset);
        if (!value) fault("32-bit read", reg.offset);
        return removed() ? ~std::uint32_t{0} : *value;
    }

    void write(bus::Reg64 reg, std::uint64_t value) override {
        log_.record(clock_.now());
        catch_up();
        if (!wide_register(reg.offset)) fault("64-bit write", reg.offset);
        if (removed()) return;
        const std::size_t counters = design_.counters.size();
        if (reg.offset == status_at) block_.clear_status(value);
        if (reg.offset == freeze_at) block_.set_frozen(value);
        if (const auto n = index_of(reg.offset, configurations_at, counters)) block_.configure(*n, value);
        if (const auto n = index_of(reg.offset, data_at, counters)) block_.set_value(*n, value);
        set_alarm();
    }

    void write(bus::Reg32 reg, std::uint32_t value) override {
        log_.record(clock_.now());
        catch_up();
        if (!filter_register(reg.offset)) fault("32-bit write", reg.offset);
        if (removed()) return;
        block_.set_filter((reg.offset - filters_at) / 32, reg.offset % 32 / 4, value);
        set_alarm();
    }

    std::optional<std::uint64_t> wide_register(std::uint32_t offset) const {
        const auto& counters = block_.counters();
        if (offset == capability_at) return design_.capability_register();
        if (offset == status_at) return block_.status();
        if (offset == freeze_at) return block_.frozen();
        if (const auto k = index_of(offset, event_capabilities_at, design_.capabilities.size()))
            return (std::uint64_t{design_.capabilities[*k].group} << 32) | design_.capabilities[*k].events;
        if (const auto n = index_of(offset, configurations_at, counters.size()))
            return counters[*n].configuration;
        if (const auto n = index_of(offset, data_at, counters.size())) return counters[*n].value;
        return std::nullopt;
    }

    std::optional<std::uint32_t> filter_register(std::uint32_t offset) const {
        if (offset < filters_at || offset % 4 != 0) return std::nullopt;
        const std::uint32_t n = (offset - filters_at) / 32;
        const std::uint32_t filter = offset % 32 / 4;
        if (n >= design_.counters.size() || ((design_.filters >> filter) & 1) == 0) return std::nullopt;
        return block_.counters()[n].filters[filter];
    }

    Selection selection_of(const Signal& signal) const {
        const auto& config = signal.code.config;
        Selection selection{.group = static_cast<std::uint32_t>(config[0] >> 32),
                            .events = static_cast<std::uint32_t>(config[0]),
                            .threshold = static_cast<unsigned>(config[1] & 0xFFFF),
                            .invert = (config[1] & 0x1'0000) != 0,
                            .edge = (config[1] & 0x2'0000) != 0};
        if ((config[1] & 0x4'0000) != 0) selection.decoder = static_cast<std::uint32_t>(config[2] & 0xFFFF);
        const auto offers = [&](const Design::Capability& capability) {
            return capability.group == selection.group && (selection.events & ~capability.events) == 0;
        };
        if (selection.events == 0 || std::ranges::none_of(design_.capabilities, offers))
            throw Refusal(EINVAL, "{} has no event {:#x}; choose one that it can open.", signal.pmu,
                          config[0]);
        return selection;
    }

    bool removed() const { return block_.now() >= design_.removed_after; }
    void catch_up() {
        block_.run_until(clock_.now() - started_);
        if (const auto at = block_.take_freeze_time(); at && !line_.frozen_at)
            line_.frozen_at = started_ + *at;
    }

    void set_alarm() {
        if (const Duration at = block_.next_alarm(); at < design_.removed_after) {
            alarm_.arm(started_ + at);
        } else {
            alarm_.cancel();
        }
    }

    void on_alarm() {
        catch_up();
        const bool arrived = block_.take_interrupt();
        set_alarm();
        if (arrived) line_.raise();
    }

    Clock& clock_;
    Time started_;
    Design design_;
    Traffic traffic_;
    Block block_;
    WriteLog log_;
    InterruptLine line_;
    Timer alarm_;
};

}  // namespace
}  // namespace perfcore::emulator::cxl

namespace perfcore::emulator {

std::unique_ptr<Model> make_cxl_cpmu(const Setting& description, EmulatedMachine& machine) {
    return std::make_unique<cxl::CpmuModel>(description, machine);
}

}  // namespace perfcore::emulator
