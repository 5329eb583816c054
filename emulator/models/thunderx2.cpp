// The ThunderX2 uncore blocks. The register map is that of Linux's driver. Reset values, read-back, the event
// rates and the write buffer's figures are invented, and are no claim about silicon.

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "emulator/flow.hpp"
#include "emulator/models/models.hpp"
#include "emulator/models/write_buffer.hpp"

namespace perfcore::emulator {
namespace {

using namespace std::chrono_literals;

// Erratum 221: the block has few write buffers, and under memory load they drain slowly.
WriteBuffer write_buffer_of(const Setting& description) {
    const Setting* drain = description.find("drain_time");
    const Duration under_load = drain != nullptr ? drain->duration(0ns, 1min) : 10ms;
    return {description.integer_or("write_buffer", 32, 1, 1'000'000),
            description.flag("memory_load") ? under_load : 0ns};
}

struct Geometry {
    unsigned counters;
    std::uint32_t copies;  // tiles or channels, of which the window shows only the first
    std::uint32_t events;
    std::map<std::uint32_t, double> typical_rates;
};

// What the three blocks have in common: event streams, counters that follow them, and the erratum.
class UncoreBlock : public Model, public Mmio32 {
public:
    UncoreBlock(const Setting& description, const EmulatedMachine& machine, Geometry geometry)
        : Mmio32(static_cast<Model&>(*this)),
          machine_(machine),
          geometry_(std::move(geometry)),
          counters_(geometry_.counters),
          buffer_(write_buffer_of(description)) {
        description.allow_only({"type", "memory_load", "write_buffer", "drain_time", "skew"});
        if (const Setting* skew = description.find("skew")) skew_ = skew->number(0, geometry_.copies);
    }

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? nullptr : this; }

    void set_rate(const Signal& signal, double per_second) override {
        constexpr double fastest_counter = 0x1p32;
        const std::uint32_t id = id_of(signal);
        const double fastest =
            fastest_counter * geometry_.copies / units_per_event(id) / std::max(skew_, 1.0);
        check_rate(signal.pmu, per_second, fastest);
        Traffic& traffic = traffic_of(id);
        traffic.all_copies.set_rate(per_second, machine_.uptime());
        traffic.first_copy_if_all_were_like_it.set_rate(per_second * skew_, machine_.uptime());
    }

    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override {
        return Flow::whole_events(traffic_of(id_of(signal)).all_copies.amount(machine_.uptime()));
    }

    Inspection inspect(const std::string& /*pmu*/, Cpu /*cpu*/) override {
        const bool counting =
            std::ranges::any_of(counters_, [](const Counter& counter) { return counter.id != 0; });
        return {registers(), log_.times(), buffer_.overrun(), counting};
    }

    /// As an earlier owner might have left it: every counter running, from somewhere.
    void fill_with_junk() { fill(0xDEAD1A0B); }
    void power_cycle() override {
        fill(0);
        std::ranges::fill(counters_, Counter{});
    }

    using Mmio32::read;
    using Mmio32::write;

    std::uint32_t read(bus::Reg32 reg) override {
        return static_cast<std::uint32_t>(look_up(registers(), "read", reg.offset));
    }

    void write(bus::Reg32 reg, std::uint32_t value) override {
        log_.record(machine_.clock().now());
        buffer_.accept(machine_.clock().now());
        if (!store(reg.offset, value)) fault("write", reg.offset);
    }

protected:
    virtual RegisterValues registers() = 0;
    /// False if there is no writable register there.
    virtual bool store(std::uint32_t offset, std::uint32_t value) = 0;
    virtual std::uint32_t units_per_event(std::uint32_t /*id*/) const { return 1; }

    std::uint64_t count(unsigned n) {
        const Counter& counter = counters_[n];
        return counter.held + (counter.id != 0 ? signal_level(counter.id) - counter.level_when_set : 0);
    }
    void set_count(unsigned n, std::uint64_t value) { set(n, counters_[n].id, value); }
    /// Event 0 stops a counter, which keeps its value.
    void follow(unsigned n, std::uint32_t id) {
        if (id != counters_[n].id) set(n, id, count(n));
    }

private:
    struct Traffic {
        Flow all_copies;
        Flow first_copy_if_all_were_like_it;
    };
    struct Counter {
        std::uint32_t id = 0;
        std::uint64_t held = 0;
        std::uint64_t level_when_set = 0;
    };

    void fill(std::uint32_t value) {
        for (const auto& [offset, old] : registers()) store(offset, value);
    }

    void set(unsigned n, std::uint32_t id, std::uint64_t value) {
        counters_[n] = {id, value, signal_level(id)};
    }

    std::uint32_t id_of(const Signal& signal) const {
        const std::uint64_t id = signal.code.config[0];
        if (id >= geometry_.events) throw Refusal(EINVAL, "{} has no event {:#x}.", signal.pmu, id);
        return static_cast<std::uint32_t>(id);
    }

    Traffic& traffic_of(std::uint32_t id) {
        const auto typical = geometry_.typical_rates.find(id);
        const double rate = typical != geometry_.typical_rates.end() ? typical->second
                                                                     : arbitrary_rate(id, id != 0 ? 4e7 : 0);
        return traffic_.try_emplace(id, Traffic{Flow(rate), Flow(rate * skew_)}).first->second;
    }

    std::uint64_t signal_level(std::uint32_t id) {
        const Flow::Amount amount = traffic_of(id).first_copy_if_all_were_like_it.amount(machine_.uptime());
        return Flow::whole_events(amount / geometry_.copies) * units_per_event(id);
    }

    const EmulatedMachine& machine_;
    Geometry geometry_;
    double skew_ = 1;
    std::map<std::uint32_t, Traffic> traffic_;
    std::vector<Counter> counters_;
    WriteLog log_;
    WriteBuffer buffer_;
};

class L3cModel final : public UncoreBlock {
public:
    L3cModel(const Setting& description, const EmulatedMachine& machine)
        : UncoreBlock(description, machine,
                      {4,
                       16,
                       0x18,
                       {{0x0D, 8e8},
                        {0x0E, 3.2e8},
                        {0x0F, 9.6e7},
                        {0x10, 6.4e7},
                        {0x13, 4e8},
                        {0x14, 4.8e7},
                        {0x15, 2.4e7},
                        {0x17, 4.8e8}}}) {}

private:
    static constexpr std::array<std::uint32_t, 4> control_at{0xA8, 0xB0, 0xB8, 0xC0};
    static constexpr std::array<std::uint32_t, 4> data_at{0xAC, 0xB4, 0xBC, 0xC4};

    RegisterValues registers() override {
        RegisterValues all;
        for (unsigned n = 0; n < 4; ++n)
            all.insert({{control_at[n], control_[n]}, {data_at[n], count(n) & low_bits(32)}});
        return all;
    }

    bool store(std::uint32_t offset, std::uint32_t value) override {
        for (unsigned n = 0; n < 4; ++n) {
            if (offset == control_at[n]) {
                control_[n] = value;
                follow(n, value >> 3 & 0x1F);
                return true;
            }
            if (offset == data_at[n]) {
                set_count(n, value);
                return true;
            }
        }
        return false;
    }

    std::array<std::uint32_t, 4> control_{};
};

class DmcModel final : public UncoreBlock {
public:
    DmcModel(const Setting& description, const EmulatedMachine& machine)
        : UncoreBlock(description, machine,
                      {4, 8, 0x10, {{0x01, 8 * 1.333e9}, {0x0B, 3.2e8}, {0x0D, 6.4e8}, {0x0F, 3.2e8}}}) {}

private:
    static constexpr std::uint32_t control_at = 0x234;
    static constexpr std::array<std::uint32_t, 4> data_at{0x240, 0x24C, 0x258, 0x264};

    // A 64-byte transfer is counted as four of 16 bytes.
    std::uint32_t units_per_event(std::uint32_t id) const override { return id == 0x0D ? 4 : 1; }

    RegisterValues registers() override {
        RegisterValues all{{control_at, control_}};
        for (unsigned n = 0; n < 4; ++n) all[data_at[n]] = count(n) & low_bits(32);
        return all;
    }

    bool store(std::uint32_t offset, std::uint32_t value) override {
        if (offset == control_at) {
            control_ = value;
            for (unsigned n = 0; n < 4; ++n) follow(n, (value >> (8 * n) & 0x3E) >> 1);
            return true;
        }
        const auto* data = std::ranges::find(data_at, offset);
        if (data != data_at.end()) set_count(static_cast<unsigned>(data - data_at.begin()), value);
        return data != data_at.end();
    }

    std::uint32_t control_ = 0;
};

class Ccpi2Model final : public UncoreBlock {
public:
    Ccpi2Model(const Setting& description, const EmulatedMachine& machine)
        : UncoreBlock(description, machine,
                      {8, 1, 0x200, {{0x3D, 6e7}, {0x65, 2.5e7}, {0x105, 9e7}, {0x12D, 2e3}}}) {}

private:
    static constexpr std::uint32_t block_at = 0x108;
    static constexpr std::array<std::uint32_t, 8> control_at{0x10C, 0x110, 0x114, 0x118,
                                                             0x11C, 0x120, 0x124, 0x128};
    static constexpr std::uint32_t select_at = 0x12C;

    // The two halves are live and not latched, so a carry can fall between two reads.
    RegisterValues registers() override {
        const std::uint64_t selected = (select_ & 8) != 0 ? count(select_ & 7) : 0;
        RegisterValues all{{block_at, block_},
                           {select_at, select_},
                           {0x130, selected & low_bits(32)},
                           {0x134, selected >> 32}};
        for (unsigned n = 0; n < 8; ++n) all[control_at[n]] = control_[n];
        return all;
    }

    bool store(std::uint32_t offset, std::uint32_t value) override {
        constexpr std::uint32_t reset = 0x10;
        if (const auto* control = std::ranges::find(control_at, offset); control != control_at.end()) {
            control_[static_cast<std::size_t>(control - control_at.begin())] = value;
        } else if (offset == block_at) {
            block_ = value & ~reset;
            for (unsigned n = 0; n < 8 && (value & reset) != 0; ++n) set_count(n, 0);
        } else if (offset == select_at) {
            select_ = value & 0xF;
        } else {
            return false;
        }
        for (unsigned n = 0; n < 8; ++n) follow(n, (block_ & 3) == 3 ? control_[n] & 0x3FF : 0);
        return true;
    }

    std::uint32_t block_ = 0;
    std::uint32_t select_ = 0;
    std::array<std::uint32_t, 8> control_{};
};

template <typename Block>
std::unique_ptr<Model> make_block(const Setting& description, const EmulatedMachine& machine) {
    auto block = std::make_unique<Block>(description, machine);
    if (machine.starts_with_junk()) block->fill_with_junk();
    return block;
}

}  // namespace

std::unique_ptr<Model> make_thunderx2_l3c(const Setting& description, EmulatedMachine& machine) {
    return make_block<L3cModel>(description, machine);
}

std::unique_ptr<Model> make_thunderx2_dmc(const Setting& description, EmulatedMachine& machine) {
    return make_block<DmcModel>(description, machine);
}

std::unique_ptr<Model> make_thunderx2_ccpi2(const Setting& description, EmulatedMachine& machine) {
    return make_block<Ccpi2Model>(description, machine);
}

}  // namespace perfcore::emulator
