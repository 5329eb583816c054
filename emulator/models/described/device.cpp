#include "emulator/models/described/device.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator {
namespace {

bool can_be_read(const described::Register& each) { return (each.stored | each.shown) != 0; }

/// Where a switch keeps its state. One that cannot be read keeps it behind its set register.
described::Field state_of(const described::Switch& each) {
    return each.shown_off ? each.shown_off->field : each.on.field;
}

bool has_set_and_clear(const described::Switch& each) { return each.on.field != each.off.field; }

}  // namespace

DescribedDevice::DescribedDevice(described::Description description, const EmulatedMachine& machine)
    : description_(std::move(description)), machine_(machine) {
    power_cycle();
}

void DescribedDevice::power_cycle() {
    for (const auto& [offset, each] : description_.registers) cells_[offset] = 0;
    for (const described::Check& check : description_.checks) put(check.field, check.at_least);
    for (const described::Switch* each : switches()) turn(*each, false);
    for (const described::Counter& counter : description_.counters) {
        for (const described::Select& select : counter.selects) put(select.field, select.off.value_or(0));
    }
    progress_.assign(description_.counters.size(), {});
    follow_selects();
}

void DescribedDevice::fill_with_junk() {
    constexpr std::uint64_t junk = 0x5EED'F00D'DEAD'1A0B;
    for (const auto& [offset, each] : description_.registers) {
        if (each.stored != 0) cells_[offset] |= junk & low_bits(each.bits) & ~(each.shown | each.strobes);
    }
    for (const auto& [field, value] : description_.setup) put(field, value);
    // Nobody could find a switch that cannot be read, so such a one is left off.
    for (const described::Switch* each : switches()) turn(*each, each->shown_off.has_value());
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        const described::Counter& counter = description_.counters[i];
        if (counter.overflow) put(counter.overflow->status, 1);
        progress_[i].count = ~(1000 * std::uint64_t{i + 1}) & low_bits(counter.bank->width);
    }
    follow_selects();
}

// Registers

std::uint64_t DescribedDevice::load(Offset offset, unsigned bits) {
    const auto found = description_.registers.find(offset);
    if (found == description_.registers.end() || found->second.bits != bits || !can_be_read(found->second))
        fault(bits == 64 ? "64-bit read" : "32-bit read", offset);
    catch_up();
    return cells_.at(offset);
}

void DescribedDevice::store(Offset offset, unsigned bits, std::uint64_t value) {
    const char* const access = bits == 64 ? "64-bit write" : "32-bit write";
    log_.record(machine_.clock().now());
    const auto found = description_.registers.find(offset);
    if (found == description_.registers.end() || found->second.bits != bits) fault(access, offset);
    catch_up();
    if (store_count(offset, value)) return;

    const described::Register& target = found->second;
    if ((target.stored | target.strobes) == 0) fault(access, offset);
    const std::uint64_t taken = target.stored != 0 ? ~(target.shown | target.strobes) : 0;
    cells_[offset] = (cells_[offset] & ~taken) | (value & taken);
    strobe(offset, value);
    follow_selects();
}

bool DescribedDevice::store_count(Offset offset, std::uint64_t value) {
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        const described::Counter& counter = description_.counters[i];
        if (counter.is_free_running() || (offset != counter.offset && offset != counter.high)) continue;
        cells_[offset] = value;
        const std::uint64_t shown = cells_[counter.offset] | (counter.high ? cells_[*counter.high] << 32 : 0);
        progress_[i].count = (counter.bank->counts_down ? ~shown : shown) & low_bits(counter.bank->width);
        return true;
    }
    return false;
}

void DescribedDevice::strobe(Offset offset, std::uint64_t value) {
    const auto hits = [&](const described::Field& field) {
        return field.offset == offset && field.value_in(value) != 0;
    };
    for (const described::Switch* each : switches()) {
        if (!has_set_and_clear(*each)) continue;
        if (hits(each->on.field)) turn(*each, true);
        if (hits(each->off.field)) turn(*each, false);
    }
    for (const described::Counter& counter : description_.counters) {
        if (counter.overflow && hits(counter.overflow->clear)) put(counter.overflow->status, 0);
    }
}

void DescribedDevice::put(const described::Field& field, std::uint64_t value) {
    std::uint64_t& cell = cells_.at(field.offset);
    cell = (cell & ~field.mask()) | (value << field.shift);
}

bool DescribedDevice::is_on(const described::Switch& each) const {
    return get(state_of(each)) == each.on.value;
}

void DescribedDevice::turn(const described::Switch& each, bool on) {
    const std::uint64_t off = has_set_and_clear(each) ? 0 : each.off.value;
    put(state_of(each), on ? each.on.value : off);
}

std::vector<const described::Switch*> DescribedDevice::switches() const {
    std::vector<const described::Switch*> all;
    for (const described::Switch& enable : description_.enables) all.push_back(&enable);
    for (const described::Counter& counter : description_.counters) {
        if (counter.enable) all.push_back(&*counter.enable);
    }
    return all;
}

// Counting

void DescribedDevice::catch_up() {
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        const described::Counter& counter = description_.counters[i];
        const std::uint64_t all_ones = low_bits(counter.bank->width);
        Progress& progress = progress_[i];
        if (progress.following) {
            const std::uint64_t level = level_of(*progress.following);
            const std::uint64_t more = level - std::exchange(progress.level, level);
            if (counter.overflow && more > all_ones - progress.count) put(counter.overflow->status, 1);
            progress.count = (progress.count + more) & all_ones;
        }
        const std::uint64_t shown = counter.bank->counts_down ? all_ones - progress.count : progress.count;
        cells_[counter.offset] = counter.high ? shown & low_bits(32) : shown;
        if (counter.high) cells_[*counter.high] = shown >> 32;
    }
}

void DescribedDevice::follow_selects() {
    const auto& setup = description_.setup;
    const auto is_done = [&](const described::Assignment& step) {
        const auto last =
            std::ranges::find(setup.rbegin(), setup.rend(), step.field, &described::Assignment::field);
        return get(step.field) == last->value;
    };
    const bool going =
        std::ranges::all_of(setup, is_done) &&
        std::ranges::all_of(description_.enables, [&](const auto& enable) { return is_on(enable); });
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        Progress& progress = progress_[i];
        progress.following = going ? event_of(description_.counters[i]) : std::nullopt;
        if (progress.following) progress.level = level_of(*progress.following);
    }
}

std::optional<described::Config> DescribedDevice::event_of(const described::Counter& counter) const {
    if (counter.enable && !is_on(*counter.enable)) return std::nullopt;
    if (counter.fixed_event) return counter.fixed_event;
    Config code = counter.bank->only.bits;
    for (const described::Select& select : counter.selects) {
        const std::uint64_t value = get(select.field);
        if (!select.term) {
            if (value != select.constant) return std::nullopt;
        } else if (const auto bits = select.term->place(value)) {
            code[select.term->word] |= *bits;
        } else {
            return std::nullopt;
        }
    }
    return counter.can_count(code) ? std::optional(code) : std::nullopt;
}

Inspection DescribedDevice::inspect(const std::string& /*pmu*/, Cpu /*cpu*/) {
    catch_up();
    Inspection inspection{.write_times = log_.times()};
    for (const auto& [offset, each] : description_.registers) {
        if (can_be_read(each)) inspection.registers[offset] = cells_[offset];
    }
    const auto is_enabled = [&](const described::Counter& counter) {
        const auto stopper = counter.stopper();
        if (!stopper) return !description_.enables.empty();
        return counter.enable ? is_on(*counter.enable) : get(stopper->off.field) != stopper->off.value;
    };
    inspection.counting =
        std::ranges::all_of(description_.enables, [&](const auto& each) { return is_on(each); }) &&
        std::ranges::any_of(description_.counters, is_enabled);
    return inspection;
}

// Events

double DescribedDevice::fastest(const Signal& signal) const {
    const std::vector<unsigned> usable = description_.counters_for(signal.code.config);
    if (usable.empty())
        throw Refusal(EINVAL, "No counter of {} can count that event; correct its terms.", signal.pmu);
    std::uint64_t peak = std::numeric_limits<std::uint64_t>::max();
    for (const unsigned index : usable)
        peak = std::min(peak, description_.counters[index].bank->peak_per_second.value_or(peak));
    return static_cast<double>(peak);
}

Flow& DescribedDevice::flow_of(const Config& code) {
    if (const auto known = flows_.find(code); known != flows_.end()) return known->second;
    std::uint64_t number = 0;
    for (const std::uint64_t word : code) number = (number * 3) + (word % 1'000'003);
    const double most = std::min(fastest({.code = {.config = code}}), 4e7);
    return flows_.emplace(code, Flow(arbitrary_rate(number, most))).first->second;
}

std::uint64_t DescribedDevice::level_of(const Config& code) {
    return Flow::whole_events(flow_of(code).amount(machine_.uptime()));
}

void DescribedDevice::set_rate(const Signal& signal, double per_second) {
    check_rate(signal.pmu, per_second, fastest(signal));
    flow_of(signal.code.config).set_rate(per_second, machine_.uptime());
}

std::uint64_t DescribedDevice::truth(const Signal& signal, Cpu /*cpu*/) {
    fastest(signal);  // refuses an event that there is not, by its PMU's name
    return level_of(signal.code.config);
}

std::unique_ptr<Model> make_described(const Setting& description, EmulatedMachine& machine) {
    description.allow_only({"type", "description", "rates"});
    auto device = std::make_unique<DescribedDevice>(
        described::load_description(description.at("description")), machine);
    if (const Setting* rates = description.find("rates")) {
        const described::Description& file = device->description();
        for (const Setting& rate : rates->entries()) {
            const auto code = file.codes.find(rate.key());
            if (code == file.codes.end())
                rate.reject("the description has no such event with a number for every term.");
            const double per_second = rate.number(0, 1e13);
            try {
                device->set_rate({.pmu = file.name, .code = {.config = code->second}}, per_second);
            } catch (const Refusal& refusal) {
                rate.reject(refusal.what());
            }
        }
    }
    if (machine.starts_with_junk()) device->fill_with_junk();
    return device;
}

}  // namespace perfcore::emulator
