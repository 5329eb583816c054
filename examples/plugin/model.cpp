// The mailbox unit's registers, as its data sheet has them. It shares no constant with the driver, so that a
// mistake in either fails the contract suite.

#include "model.hpp"

#include <array>

using namespace perfcore;
using namespace perfcore::emulator;

namespace {

class MailboxModel final : public Model, private Mmio32 {
public:
    explicit MailboxModel(EmulatedMachine& machine) : Mmio32(static_cast<Model&>(*this)), machine_(machine) {
        if (machine.starts_with_junk()) counters_.fill({.event = 1, .count = 0xffff'ff00});
    }

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? nullptr : this; }
    void power_cycle() override { counters_ = {}; }

    void set_rate(const Signal& signal, double per_second) override {
        check_rate(signal.pmu, per_second, 2e9);
        flow_of(signal.code.config[0]).set_rate(per_second, machine_.uptime());
    }
    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override {
        return total_of(signal.code.config[0]);
    }
    Inspection inspect(const std::string& /*pmu*/, Cpu /*cpu*/) override {
        return {.registers = registers(),
                .write_times = log_.times(),
                .counting = (counters_[0].event | counters_[1].event) != 0};
    }

private:
    struct Counter {
        std::uint32_t event = 0;
        std::uint32_t count = 0;
        std::uint64_t total_seen = 0;
    };

    using Mmio32::read;
    using Mmio32::write;

    std::uint32_t read(bus::Reg32 reg) override {
        return static_cast<std::uint32_t>(look_up(registers(), "32-bit read", reg.offset));
    }

    void write(bus::Reg32 reg, std::uint32_t value) override {
        log_.record(machine_.clock().now());
        const std::uint32_t event = value & 0xffU;
        if (reg.offset != 0x04 || value >> 8U > 1 || event > 3) fault("such write", reg.offset);
        catch_up();
        Counter& counter = counters_.at(value >> 8U);
        counter = {event, counter.count, event != 0 ? total_of(event) : 0};
    }

    RegisterValues registers() {
        catch_up();
        return {{0x00, 0x4d42'0001},        {0x04, 0},
                {0x10, counters_[0].event}, {0x14, counters_[1].event},
                {0x20, counters_[0].count}, {0x24, counters_[1].count}};
    }

    void catch_up() {
        for (Counter& counter : counters_) {
            if (counter.event == 0) continue;
            const std::uint64_t total = total_of(counter.event);
            counter.count += static_cast<std::uint32_t>(total - std::exchange(counter.total_seen, total));
        }
    }

    Flow& flow_of(std::uint64_t event) {
        return flows_.try_emplace(event, arbitrary_rate(event, 1e7)).first->second;
    }
    std::uint64_t total_of(std::uint64_t event) {
        return Flow::whole_events(flow_of(event).amount(machine_.uptime()));
    }

    EmulatedMachine& machine_;
    std::array<Counter, 2> counters_{};
    std::map<std::uint64_t, Flow> flows_;
    WriteLog log_;
};

}  // namespace

std::unique_ptr<Model> make_mailbox_model(const Setting& table, EmulatedMachine& machine) {
    table.allow_only({"type"});
    return std::make_unique<MailboxModel>(machine);
}
