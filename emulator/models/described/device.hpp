#pragma once

#include <map>
#include <vector>

#include "backends/described/description/description.hpp"
#include "emulator/machine.hpp"
#include "emulator/models/described/events.hpp"

namespace perfcore::emulator {

/// A device that behaves as its description says. It cannot show that a description is true to the silicon:
/// only that it is whole, and what the driver will do with it. Its windows lie end to end.
class DescribedDevice final : public Model, private bus::Mmio, private bus::Msrs {
public:
    DescribedDevice(described::Description description, const EmulatedMachine& machine);

    const described::Description& description() const { return description_; }
    /// As an earlier owner might have left it: everything on, every flag set, and every counter about to
    /// wrap.
    void fill_with_junk();

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu || description_.has_msrs ? nullptr : this; }
    bus::Msrs* msrs(Cpu /*cpu*/) override { return description_.has_msrs ? this : nullptr; }
    const events::Catalog* catalog() const override { return &description_.catalog; }
    void set_rate(const Signal& signal, double per_second) override;
    std::uint64_t truth(const Signal& signal, Cpu cpu) override;
    Inspection inspect(const std::string& pmu, Cpu cpu) override;
    void power_cycle() override;

private:
    using Offset = described::Offset;
    using Config = described::Config;

    struct Progress {
        std::uint64_t count = 0;  ///< upwards, whichever way the register shows it
        std::optional<Config> following;
        std::uint64_t level = 0;  ///< of that event, when `count` was last brought up to date
    };

    /// After one write, a field takes a value, which the second read of its register shows.
    struct Reaction {
        described::Assignment write;
        described::Assignment result;
    };

    std::uint32_t read(bus::Reg32 reg) override { return static_cast<std::uint32_t>(load(reg.offset, 32)); }
    std::uint64_t read(bus::Reg64 reg) override { return load(reg.offset, 64); }
    void write(bus::Reg32 reg, std::uint32_t value) override { store(reg.offset, 32, value); }
    void write(bus::Reg64 reg, std::uint64_t value) override { store(reg.offset, 64, value); }
    std::uint64_t read(bus::Msr reg) override { return load(static_cast<Offset>(reg), 64); }
    void write(bus::Msr reg, std::uint64_t value) override { store(static_cast<Offset>(reg), 64, value); }
    std::uint64_t load(Offset offset, unsigned bits);
    void store(Offset offset, unsigned bits, std::uint64_t value);
    bool store_count(Offset offset, std::uint64_t value);
    void strobe(Offset offset, std::uint64_t value);
    void add_reactions(const described::Sequence& steps, std::optional<described::Assignment> write_before);

    std::uint64_t get(const described::Field& field) const { return field.value_in(cells_.at(field.offset)); }
    void put(const described::Field& field, std::uint64_t value);
    bool is_on(const described::Switch& each) const;
    void turn(const described::Switch& each, bool on);
    std::vector<const described::Switch*> switches() const;

    void catch_up();
    Duration end_of_counting(Duration now);
    void follow_selects();
    std::optional<Config> event_of(const described::Counter& counter);

    described::Description description_;
    const EmulatedMachine& machine_;
    DescribedEvents events_{description_};
    std::vector<Reaction> reactions_;
    std::vector<described::Assignment> always_ready_;  // Nothing is written before the waits for these.
    std::map<Offset, std::uint64_t> cells_;
    std::vector<described::Assignment> after_next_read_;
    std::vector<Progress> progress_;
    Duration counted_until_{};
    std::map<std::vector<std::uint64_t>, std::optional<Config>> decoded_;  // by a counter's offset and fields
    WriteLog log_;
};

}  // namespace perfcore::emulator
