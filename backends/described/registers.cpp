#include "backends/described/registers.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace perfcore::described {

std::vector<Edit> edits_for(const std::vector<Assignment>& assignments) {
    std::vector<Edit> edits;
    for (const auto& [field, value] : assignments) {
        const auto found = std::ranges::find(edits, field.offset, &Edit::offset);
        Edit& edit = found != edits.end() ? *found : edits.emplace_back(Edit{.offset = field.offset});
        edit.mask |= field.mask();
        edit.bits |= value << field.shift;
    }
    return edits;
}

Registers::Registers(const Description& description, const Windows& windows, WriteMeter& meter)
    : description_(description) {
    for (const auto& copies : windows) {
        auto& metered = windows_.emplace_back();
        for (const auto& copy : copies) metered.emplace_back(copy, meter);
    }
}

std::size_t Registers::window_number(Offset offset) const {
    return static_cast<std::size_t>(&description_.window_of(offset) - description_.windows.data());
}

std::uint64_t Registers::read_whole(Offset offset, bus::Mmio& copy) {
    if (description_.registers.at(offset).bits == 64) return copy.read(bus::Reg64{within_window(offset)});
    return copy.read(bus::Reg32{within_window(offset)});
}

Registers::CounterValue Registers::read(const Counter& counter) {
    const std::uint64_t all_ones = low_bits(counter.bank->width);
    CounterValue value;
    for (bus::Mmio& copy : copies_of(counter.offset)) {
        const std::uint64_t shown = counter.high ? bus::read_split(copy, {within_window(*counter.high)},
                                                                   {within_window(counter.offset)})
                                                 : read_whole(counter.offset, copy);
        const std::uint64_t count = (counter.bank->counts_down ? ~shown : shown) & all_ones;
        value = {(value.sum + count) & all_ones, std::max(value.largest, count)};
    }
    return value;
}

// A register of 32 enables may well hold all ones, so here it takes a failed [[check]] to show a dead device.
// The core watches the first copy, and the others are held to that.
Control Registers::read_control(const char* name, const Field& field) {
    auto& copies = copies_of(field.offset);
    Control control{{name, field.offset}, read_whole(field.offset), field.mask()};
    for (bus::Mmio& copy : copies | std::views::drop(1)) {
        Control other = control;
        other.value = read_whole(field.offset, copy);
        other.require(control.value);
    }
    return control;
}

std::optional<std::uint64_t> Registers::register_where(const Switch& each, bool is_on) {
    if (!each.shown_off) return std::nullopt;
    const Field& field = each.shown_off->field;
    const bool zero_is_off = each.on.field == field && each.on.value != 0;
    for (bus::Mmio& copy : copies_of(field.offset)) {
        const std::uint64_t word = read_whole(field.offset, copy);
        const std::uint64_t value = field.value_in(word);
        if (const bool is_off = value == each.shown_off->value || (value == 0 && zero_is_off);
            is_off != is_on)
            return word;
    }
    return std::nullopt;
}

void Registers::check_identity() {
    for (const Check& check : description_.checks) {
        for (bus::Mmio& copy : copies_of(check.field.offset)) {
            const std::uint64_t found = check.field.value_in(read_whole(check.field.offset, copy));
            if (found >= check.at_least && found <= check.at_most) continue;
            const std::string range =
                check.at_least == check.at_most ? "" : fmt::format(" to {:#x}", check.at_most);
            throw Refusal(EIO,
                          "The device has {:#x} in the field at {:#x} where {} expects {:#x}{}{}; check the "
                          "bus's address, "
                          "and that this is the device described and is powered.",
                          found, check.field.offset, check.origin, check.at_least, range,
                          check.about.empty() ? "" : fmt::format(" ({})", quote(check.about)));
        }
    }
}

void Registers::read_all() {
    for (const auto& [offset, each] : description_.registers) {
        if (!each.is_read) continue;
        for (bus::Mmio& copy : copies_of(offset)) read_whole(offset, copy);
    }
}

void Registers::write(const Edit& edit, std::span<MeteredMmio> copies, bool always) {
    const Register& target = description_.registers.at(edit.offset);
    for (bus::Mmio& copy : copies) {
        std::uint64_t word = edit.bits;
        if (target.stored != 0 && edit.mask != low_bits(target.bits)) {
            // A flag that was written back as it was read would be cleared, and a command given again.
            const std::uint64_t before =
                read_whole(edit.offset, copy) & ~(target.strobes | target.self_clearing);
            word |= before & ~edit.mask;
            if (word == before && !always) continue;
        }
        if (target.bits == 64) {
            copy.write(bus::Reg64{within_window(edit.offset)}, word);
        } else {
            copy.write(bus::Reg32{within_window(edit.offset)}, static_cast<std::uint32_t>(word));
        }
    }
}

bool Registers::write_to_one(const Edit& edit, std::size_t copy) {
    const std::span all(copies_of(edit.offset));
    write(edit, all.subspan(copy, 1), false);
    return copy + 1 == all.size();
}

void Registers::write(const std::vector<Assignment>& assignments) {
    for (const Edit& edit : edits_for(assignments)) write(edit);
}

void Registers::run(const Sequence& steps) {
    for (const Step& step : steps) {
        if (step.waits_up_to) {
            await(step);
        } else {
            write(edits_for({{step.field, step.value}}).front(), copies_of(step.field.offset), true);
        }
    }
}

// The device's time passes even on the manual clock. It gets two more reads after the deadline, since this
// process may have been kept waiting until then.
void Registers::await(const Step& step) {
    const Time deadline = Time::clock::now() + *step.waits_up_to;
    for (bus::Mmio& copy : copies_of(step.field.offset)) {
        for (int late_reads = 0;; late_reads += Time::clock::now() > deadline ? 1 : 0) {
            const std::uint64_t word = read_whole(step.field.offset, copy);
            if (step.field.value_in(word) == step.value) break;
            if (late_reads < 2) continue;
            throw Refusal(
                ETIMEDOUT,
                "The register at {:#x} still holds {:#x} after {}, where the description waits for {:#x} in "
                "the bits {:#x}; check the device's clock and power, or raise within.",
                step.field.offset, word, format_duration(*step.waits_up_to), step.value, step.field.mask());
        }
    }
}

Writes Registers::cost_of(const std::vector<Assignment>& assignments) const {
    Writes writes;
    for (const Edit& edit : edits_for(assignments)) writes += Writes{copies(edit.offset)};
    return writes;
}

Writes Registers::cost_of(const Sequence& steps) const {
    Writes writes;
    for (const Step& step : steps) writes += step.waits_up_to ? Writes{} : cost_of(step);
    return writes;
}

}  // namespace perfcore::described
