// The free-running counters of an Intel client's memory controller. Power-on values and rates are invented.

#include "base/error.hpp"
#include "emulator/flow.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator::intel_uncore {
namespace {

class ClientImcModel final : public Model, private Mmio32 {
public:
    explicit ClientImcModel(const EmulatedMachine& machine)
        : Mmio32(static_cast<Model&>(*this)), machine_(machine) {}

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? nullptr : static_cast<Mmio32*>(this); }

    void set_rate(const Signal& signal, double per_second) override {
        constexpr double fastest = 0x1p32;
        check_rate(signal.pmu, per_second, fastest);
        flow_of(signal).set_rate(per_second, machine_.uptime());
    }

    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override { return so_far(flow_of(signal)); }

    Inspection inspect(const std::string& /*pmu*/, Cpu /*cpu*/) override {
        return {.registers = registers(), .write_times = log_.times()};
    }

    void power_cycle() override {
        for (auto& [event, counter] : counters_) counter.before_power_on = so_far(counter.flow);
    }

private:
    struct Counter {
        std::uint32_t offset;
        Flow flow;
        std::uint64_t before_power_on = 0;
    };

    Flow& flow_of(const Signal& signal) {
        const auto found = counters_.find(signal.code.config[0]);
        if (found == counters_.end()) {
            throw Refusal(EINVAL, "{} has no event {:#x}; name one that opens.", signal.pmu,
                          signal.code.config[0]);
        }
        return found->second.flow;
    }

    std::uint64_t so_far(const Flow& flow) const {
        return Flow::whole_events(flow.amount(machine_.uptime()));
    }

    RegisterValues registers() const {
        constexpr std::uint64_t at_start = 0xFFFF'C000;
        RegisterValues all;
        for (const auto& [event, counter] : counters_)
            all[counter.offset] = (at_start + so_far(counter.flow) - counter.before_power_on) & low_bits(32);
        return all;
    }

    using Mmio32::read;
    using Mmio32::write;

    std::uint32_t read(bus::Reg32 reg) override {
        return static_cast<std::uint32_t>(look_up(registers(), "read", reg.offset));
    }

    void write(bus::Reg32 reg, std::uint32_t /*value*/) override {
        log_.record(machine_.clock().now());
        if (!registers().contains(reg.offset)) fault("write", reg.offset);
    }

    const EmulatedMachine& machine_;
    std::map<std::uint64_t, Counter> counters_{
        {1, {0x5050, Flow(1.6e8)}},  // data reads
        {2, {0x5054, Flow(6e7)}},    // data writes
        {3, {0x5040, Flow(2.5e7)}},  // graphics requests
        {4, {0x5044, Flow(1.9e8)}},  // core requests
        {5, {0x5048, Flow(5e6)}},    // I/O requests
    };
    WriteLog log_;
};

}  // namespace

std::unique_ptr<Model> make_client_imc(const Setting& description, EmulatedMachine& machine) {
    description.allow_only({"type"});
    return std::make_unique<ClientImcModel>(machine);
}

}  // namespace perfcore::emulator::intel_uncore
