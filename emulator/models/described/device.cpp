#include "emulator/models/described/device.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "emulator/models/described/decoding.hpp"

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
    const auto& enables = description_.enables;
    add_reactions(description_.setup, {});
    add_reactions(description_.start, enables.empty() ? std::nullopt : std::optional(enables.back().on));
    add_reactions(description_.poll, {});
    add_reactions(description_.stop, enables.empty() ? std::nullopt : std::optional(enables.front().off));
    for (const described::Counter& counter : description_.counters) {
        add_reactions(counter.prepare, {});
        add_reactions(counter.restart, {});
    }
    for (const auto& [offset, each] : description_.registers) {
        for (std::uint64_t bits = each.self_clearing; bits != 0; bits &= bits - 1) {
            const described::Field bit{offset, static_cast<unsigned>(std::countr_zero(bits)), 1};
            reactions_.push_back({{bit, 1}, {bit, 0}});
        }
    }
    power_cycle();
}

void DescribedDevice::add_reactions(const described::Sequence& steps,
                                    std::optional<described::Assignment> write_before) {
    for (const described::Step& step : steps) {
        if (!step.waits_up_to) {
            write_before = step;
        } else if (write_before) {
            reactions_.push_back({*write_before, {step.field, step.value}});
        } else {
            always_ready_.push_back(step);
        }
    }
}

void DescribedDevice::power_cycle() {
    for (const auto& [offset, each] : description_.registers) cells_[offset] = 0;
    for (const described::Check& check : description_.checks) put(check.field, check.at_least);
    for (const described::Switch* each : switches()) turn(*each, false);
    for (const described::Counter& counter : description_.counters) {
        for (const described::Select& select : counter.selects) put(select.field, select.off.value_or(0));
    }
    for (const auto& [field, value] : always_ready_) put(field, value);
    for (const auto& [offset, value] : description_.resets) cells_[offset] = value;
    after_next_read_.clear();
    progress_.assign(description_.counters.size(), {});
    counted_until_ = machine_.uptime();
    follow_selects();
}

void DescribedDevice::fill_with_junk() {
    constexpr std::uint64_t junk = 0x5EED'F00D'DEAD'1A0B;
    for (const auto& [offset, each] : description_.registers) {
        if (each.stored != 0 && !description_.resets.contains(offset))
            cells_[offset] |= junk & low_bits(each.bits) & ~(each.shown | each.strobes | each.self_clearing);
    }
    for (const described::Step& step : description_.setup) put(step.field, step.value);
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
    const std::uint64_t value = cells_.at(offset);
    std::erase_if(after_next_read_, [&](const described::Assignment& result) {
        if (result.field.offset == offset) put(result.field, result.value);
        return result.field.offset == offset;
    });
    return value;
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
    const auto is_made = [&](const described::Assignment& write) {
        return write.field.offset == offset && write.field.value_in(value) == write.value;
    };
    std::erase_if(after_next_read_, [&](const auto& result) {
        return result.field.offset == offset && (result.field.mask() & taken) != 0;
    });
    for (const auto& [write, result] : reactions_) {
        if (!is_made(write)) continue;
        std::erase_if(after_next_read_, [&](const auto& earlier) { return earlier.field == result.field; });
        after_next_read_.push_back(result);
    }
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        if (const auto& write = description_.counters[i].cleared_by; write && is_made(*write))
            progress_[i].count = 0;
    }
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

// It is now, or else the nanosecond in which a counter froze them all.
Duration DescribedDevice::end_of_counting(Duration now) {
    Duration end = now;
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        const described::Bank& bank = *description_.counters[i].bank;
        const Progress& progress = progress_[i];
        if (bank.at_max != described::Bank::AtMax::freeze || !progress.following) continue;
        const auto has_room_until = [&](Duration::rep time) {
            return events_.total(*progress.following, Duration{time}) - progress.level <
                   low_bits(bank.width) - progress.count;
        };
        if (has_room_until(end.count())) continue;
        end = Duration{*std::ranges::partition_point(
            std::views::iota(counted_until_.count(), end.count() + 1), has_room_until)};
    }
    return end;
}

void DescribedDevice::catch_up() {
    const Duration now = machine_.uptime();
    const Duration end = end_of_counting(now);
    counted_until_ = now;
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        const described::Counter& counter = description_.counters[i];
        const std::uint64_t all_ones = low_bits(counter.bank->width);
        Progress& progress = progress_[i];
        if (progress.following) {
            const std::uint64_t more = events_.total(*progress.following, end) - progress.level;
            progress.level = end == now ? progress.level + more : events_.total(*progress.following, now);
            const bool overflows = more > all_ones - progress.count;
            if (counter.overflow && overflows) put(counter.overflow->status, 1);
            const bool stops = overflows && counter.bank->at_max != described::Bank::AtMax::wrap;
            progress.count = stops ? all_ones : (progress.count + more) & all_ones;
        }
        const std::uint64_t shown = counter.bank->counts_down ? all_ones - progress.count : progress.count;
        cells_[counter.offset] = counter.high ? shown & low_bits(32) : shown;
        if (counter.high) cells_[*counter.high] = shown >> 32;
    }
}

void DescribedDevice::follow_selects() {
    const bool going =
        std::ranges::all_of(description_.needed,
                            [&](const auto& each) { return get(each.field) == each.value; }) &&
        std::ranges::all_of(description_.enables, [&](const auto& enable) { return is_on(enable); });
    for (std::size_t i = 0; i < progress_.size(); ++i) {
        Progress& progress = progress_[i];
        progress.following = going ? event_of(description_.counters[i]) : std::nullopt;
        if (progress.following) progress.level = events_.total(*progress.following, counted_until_);
    }
}

std::optional<described::Config> DescribedDevice::event_of(const described::Counter& counter) {
    if (counter.enable && !is_on(*counter.enable)) return std::nullopt;
    std::vector<std::uint64_t> key{counter.offset};
    for (const described::Select& select : counter.selects) key.push_back(get(select.field));
    for (const described::Select& filter : description_.filters) key.push_back(get(filter.field));
    const auto [known, is_new] = decoded_.try_emplace(std::move(key));
    if (is_new)
        known->second = decode_event(description_, counter, [&](const auto& field) { return get(field); });
    return known->second;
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

void DescribedDevice::set_rate(const Signal& signal, double per_second) {
    catch_up();
    events_.set_rate(signal.pmu, events_.identify(signal.pmu, signal.code.config), per_second,
                     counted_until_);
}

std::uint64_t DescribedDevice::truth(const Signal& signal, Cpu /*cpu*/) {
    return events_.total(events_.identify(signal.pmu, signal.code.config), machine_.uptime());
}

}  // namespace perfcore::emulator
