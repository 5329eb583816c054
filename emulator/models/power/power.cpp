// The core PMU of POWER8 to Power11. See docs/power.md.

#include "base/error.hpp"
#include "emulator/models/models.hpp"
#include "emulator/models/power/thread.hpp"

namespace perfcore::emulator {
namespace power {
namespace {

Chip chip_from(const Setting& description) {
    description.allow_only({"type", "pvr", "bare_metal", "interrupt"});
    Chip chip{.pvr = static_cast<std::uint32_t>(description.at("pvr").integer(0, 0xFFFF'FFFF))};
    const std::uint32_t version = chip.pvr >> 16;
    if (version >= 0x4E) chip.isa = version >= 0x80 ? Isa::v3_1 : Isa::v3_0;
    if (const Setting* bare_metal = description.find("bare_metal")) chip.bare_metal = bare_metal->boolean();
    if (const Setting* interrupt = description.find("interrupt")) chip.interrupts = interrupt->boolean();
    return chip;
}

class PowerModel final : public Model {
public:
    PowerModel(const Setting& description, EmulatedMachine& machine)
        : machine_(machine), chip_(chip_from(description)) {
        for (const Cpu cpu : machine.cpus()) {
            Thread& thread = threads_.try_emplace(cpu, *this, chip_, machine.clock()).first->second;
            mode_changed(cpu);
            if (machine.starts_with_junk()) thread.fill_with_junk();
        }
    }

    bus::Sprs* sprs(Cpu cpu) override { return &threads_.at(cpu); }

    void set_rate(const Signal& signal, double per_second) override {
        constexpr double fastest = 0x1p35;
        check_rate("a POWER thread", per_second, fastest);
        for (const Tap& tap : taps_of(signal.code)) {
            if (tap.states.none()) continue;
            for (auto& [cpu, thread] : threads_) thread.set_rate(tap.happening, per_second);
        }
    }

    std::uint64_t truth(const Signal& signal, Cpu cpu) override {
        Tap tap = taps_of(signal.code).front();
        const Exclude& exclude = signal.exclude;
        if (exclude.user) tap.states &= ~states_in(user_mode);
        if (exclude.kernel) tap.states &= ~chip_.supervisor_states();
        if (chip_.bare_metal ? exclude.kernel : exclude.hv) tap.states &= ~chip_.hypervisor_states();
        if (exclude.idle) tap.states &= ~idle_states;
        return threads_.at(cpu).truth(tap);
    }

    Inspection inspect(const std::string& /*pmu*/, Cpu cpu) override { return threads_.at(cpu).inspect(); }

    void power_cycle() override {
        for (auto& [cpu, thread] : threads_) thread.power_cycle();
    }

    void mode_changed(Cpu cpu) override {
        threads_.at(cpu).enter(machine_.activity(cpu).mix(), !machine_.is_idle(cpu));
    }

private:
    /// What a code counts on each PMC that it may use.
    std::vector<Tap> taps_of(const EventCode& code) const {
        const auto pmc = static_cast<unsigned>(code.config[0] >> 16 & 0xF);
        const auto selection = static_cast<std::uint32_t>(code.config[0] & 0xFCFF);
        if (code.numbering != EventCode::Numbering::pmu || pmc > 6)
            throw Refusal(ENOENT, "This POWER processor has no such event; give one that opens.");
        if (pmc >= 5)
            return {{pmc == 5 ? instructions : cycles, chip_.isa == Isa::v3_1 ? all_states : ~idle_states}};

        std::vector<Tap> taps;
        for (unsigned each = 1; each <= 4; ++each) {
            if (pmc == 0 || pmc == each) taps.push_back(decode(chip_.isa, each, selection));
        }
        return taps;
    }

    const EmulatedMachine& machine_;
    Chip chip_;
    std::map<Cpu, Thread> threads_;
};

}  // namespace
}  // namespace power

std::unique_ptr<Model> make_power(const Setting& description, EmulatedMachine& machine) {
    return std::make_unique<power::PowerModel>(description, machine);
}

}  // namespace perfcore::emulator
