// Makes the model of a described device, which may have several copies of its counters.

#include <algorithm>

#include "base/number.hpp"
#include "emulator/models/described/device.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator {
namespace {

/// The copies lie end to end, and each sees an equal part of every event. A write to a window that has no
/// counters reaches all copies.
class DescribedCopies final : public Model, private bus::Mmio {
public:
    DescribedCopies(std::vector<std::unique_ptr<DescribedDevice>> copies, const Clock& clock)
        : copies_(std::move(copies)), description_(copies_.front()->description()), clock_(clock) {}

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? nullptr : this; }
    const events::Catalog* catalog() const override { return &description_.catalog; }

    void set_rate(const Signal& signal, double per_second) override {
        for (const auto& copy : copies_)
            copy->set_rate(signal, per_second / static_cast<double>(copies_.size()));
    }
    std::uint64_t truth(const Signal& signal, Cpu cpu) override {
        std::uint64_t sum = 0;
        for (const auto& copy : copies_) sum += copy->truth(signal, cpu);
        return sum;
    }
    Inspection inspect(const std::string& pmu, Cpu cpu) override {
        Inspection all{.write_times = log_.times()};
        for (std::uint32_t first = 0; const auto& copy : copies_) {
            const Inspection one = copy->inspect(pmu, cpu);
            for (const auto& [offset, value] : one.registers) all.registers[first + offset] = value;
            all.counting = all.counting || one.counting;
            first += description_.bytes();
        }
        return all;
    }
    void power_cycle() override { std::ranges::for_each(copies_, &DescribedDevice::power_cycle); }

private:
    std::uint32_t read(bus::Reg32 reg) override { return load(reg); }
    std::uint64_t read(bus::Reg64 reg) override { return load(reg); }
    void write(bus::Reg32 reg, std::uint32_t value) override { store(reg, value); }
    void write(bus::Reg64 reg, std::uint64_t value) override { store(reg, value); }

    template <typename Reg>
    auto load(Reg reg) -> decltype(read(reg)) try {
        return copies_.at(reg.offset / description_.bytes())
            ->mmio({})
            ->read(Reg{reg.offset % description_.bytes()});
    } catch (const std::exception&) {
        fault("such read", reg.offset);
    }

    template <typename Reg>
    void store(Reg reg, auto value) try {
        log_.record(clock_.now());
        const Reg within{reg.offset % description_.bytes()};
        const bool has_counters =
            std::ranges::any_of(description_.counters, [&](const described::Counter& counter) {
                return &description_.window_of(counter.offset) == &description_.window_of(within.offset);
            });
        const auto& addressed = copies_.at(reg.offset / description_.bytes());
        for (const auto& copy : copies_) {
            if (copy == addressed || !has_counters) copy->mmio({})->write(within, value);
        }
    } catch (const std::exception&) {
        fault("such write", reg.offset);
    }

    std::vector<std::unique_ptr<DescribedDevice>> copies_;
    const described::Description& description_;
    const Clock& clock_;
    WriteLog log_;
};

described::Description description_of_model(const Setting& model) {
    const Setting* const given = model.find("reset");
    const auto entries = given != nullptr ? std::span(given->entries()) : std::span<const Setting>();
    described::RegisterValues resets;
    const auto offset_of = [](const Setting& entry) {
        return static_cast<described::Offset>(
            std::min<std::uint64_t>(integer_in(entry.key()).value_or(~0U), ~0U));
    };
    for (const Setting& entry : entries)
        resets[offset_of(entry)] = static_cast<std::uint64_t>(entry.integer(0, INT64_MAX));

    auto description =
        described::parse_description(described::description_file(model.at("description")), resets);
    for (const Setting& entry : entries) {
        const auto found = description.registers.find(offset_of(entry));
        if (found == description.registers.end())
            entry.reject("the description has no register at this offset.");
        if (resets[found->first] > low_bits(found->second.bits))
            entry.reject("this does not fit in 32 bits.");
    }
    return description;
}

void set_described_rates(const Setting& rates, const described::Description& description, Model& model) {
    for (const Setting& rate : rates.entries()) {
        const auto code = description.codes.find(rate.key());
        if (code == description.codes.end())
            rate.reject("the description has no such event with a number for every term.");
        const double per_second = rate.number(0, 1e13);
        try {
            model.set_rate({.pmu = description.name, .code = {.config = code->second}}, per_second);
        } catch (const Refusal& refusal) {
            rate.reject(refusal.what());
        }
    }
}

}  // namespace

std::unique_ptr<Model> make_described(const Setting& description, EmulatedMachine& machine) {
    description.allow_only({"type", "description", "rates", "reset", "copies"});
    const described::Description device = description_of_model(description);
    const std::int64_t most_copies =
        device.has_msrs ? 1 : std::min<std::int64_t>(256, UINT32_MAX / device.bytes());
    std::vector<std::unique_ptr<DescribedDevice>> copies(
        description.integer_or("copies", 1U, 1, most_copies));
    for (auto& copy : copies) {
        copy = std::make_unique<DescribedDevice>(device, machine);
        if (machine.starts_with_junk()) copy->fill_with_junk();
    }
    std::unique_ptr<Model> model;
    if (copies.size() == 1) {
        model = std::move(copies.front());
    } else {
        model = std::make_unique<DescribedCopies>(std::move(copies), machine.clock());
    }
    if (const Setting* rates = description.find("rates")) set_described_rates(*rates, device, *model);
    return model;
}

}  // namespace perfcore::emulator
