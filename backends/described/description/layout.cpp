#include "backends/described/description/layout.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.hpp"
#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore::described {
namespace {

constexpr std::int64_t largest_window = 1 << 30;

}  // namespace

Field bits_from(const Setting& bits) {
    if (!bits.is<std::string>()) return {.shift = static_cast<unsigned>(bits.integer(0, 63)), .width = 1};
    std::uint64_t mask = 0;
    try {
        mask = events::Format::parse("", "config:" + bits.text()).mask;
    } catch (const Refusal&) {
        mask = 0;
    }
    const Field field{.shift = static_cast<unsigned>(std::countr_zero(mask)),
                      .width = static_cast<unsigned>(std::popcount(mask))};
    if (mask == 0 || field.mask() != mask) {
        bits.reject(
            fmt::format("{} is not one run of bits from 0 to 63; give the lowest first, like \"8-15\".",
                        quote(bits.text())));
    }
    return field;
}

void allow_field_and(const Setting& table, std::vector<std::string> keys, bool repeats) {
    keys.insert(keys.end(), {"offset", "bits", "access", "window"});
    if (repeats) keys.insert(keys.end(), {"stride", "per_register", "spacing"});
    table.allow_only(keys);
}

std::uint64_t value_from(const Setting& value, unsigned width) {
    const auto spelt = value.is<std::string>() ? integer_in(value.text()) : std::nullopt;
    const std::uint64_t number =
        spelt ? *spelt
              : static_cast<std::uint64_t>(value.integer(0, std::numeric_limits<std::int64_t>::max()));
    if (number > low_bits(width)) {
        value.reject(fmt::format(
            "{:#x} does not fit in its {}-bit field; give the value before it is shifted.", number, width));
    }
    return number;
}

std::vector<const Setting*> tables_of(const Setting& parent, std::string_view key, std::size_t most) {
    const Setting* entry = parent.find(key);
    if (entry == nullptr) return {};
    if (!entry->is<Setting::List>()) return {entry};
    if (entry->list().size() > most)
        entry->list()[most].reject(fmt::format("the limit is {} of these.", most));
    std::vector<const Setting*> tables;
    for (const Setting& table : entry->list()) tables.push_back(&table);
    return tables;
}

Layout::Layout(const Setting& file)
    : has_msrs_(file.find("registers") != nullptr && file.at("registers").choice({"mmio", "msr"}) == 1) {
    if (has_msrs_) {
        for (const char* key : {"window", "windows", "access"}) {
            if (const Setting* given = file.find(key))
                given->reject("an MSR has a number and 64 bits; leave this out.");
        }
    }
    windows_.push_back(
        {.bytes = has_msrs_ ? std::numeric_limits<Offset>::max()
                            : static_cast<std::uint32_t>(file.at("window").integer(4, largest_window))});
    access_ = access_of(file);
}

void Layout::add_window(const Setting& window) {
    constexpr std::size_t most_windows = 8;
    window.allow_only({"bytes"});
    if (windows_.size() == most_windows) window.reject(fmt::format("the limit is {} windows.", most_windows));
    windows_.push_back(
        {window.key(), windows_.back().end(),
         static_cast<std::uint32_t>(window.at("bytes").integer(4, largest_window / most_windows))});
}

const RegisterWindow& Layout::window_of(const Setting& table) const {
    const Setting* const name = table.find("window");
    if (name == nullptr) return windows_.front();
    const auto found = std::ranges::find(windows_, name->text(), &RegisterWindow::name);
    if (found == windows_.end()) name->reject(fmt::format("[windows] has no {}.", quote(name->text())));
    return *found;
}

std::map<Offset, Register> Layout::finish() && {
    for (const auto& [field, role] : mentions_) {
        Register& each = registers_.at(field.offset);
        const bool has_only_strobes = each.strobes != 0 && each.stored == 0;
        if (!has_only_strobes) each.*role |= field.mask() & ~(each.stored | each.shown | each.strobes);
    }
    return std::move(registers_);
}

unsigned Layout::access_of(const Setting& table) const {
    if (has_msrs_) return 64;
    const Setting* access = table.find("access");
    if (access == nullptr) return access_;
    const std::uint64_t bits = value_from(*access, 64);
    if (bits != 32 && bits != 64)
        access->reject("a register is accessed 32 or 64 bits at a time; give one of those.");
    return static_cast<unsigned>(bits);
}

Offset Layout::offset_of(const Setting& table, std::string_view key, unsigned step,
                         unsigned usual_stride) const {
    const Setting& first = table.at(key);
    const RegisterWindow& window = window_of(table);
    const unsigned bytes = has_msrs_ ? 1 : access_of(table) / 8;
    const std::uint64_t stride = table.integer_or("stride", has_msrs_ ? 1 : usual_stride, 0, largest_window);
    const std::uint64_t offset = value_from(first, 63) + (step * stride);
    if (offset + bytes > window.bytes) {
        first.reject(
            fmt::format("the register at {:#x} ends past the window of {:#x} bytes; correct the offset, "
                        "stride or count, or widen the window.",
                        offset, window.bytes));
    }
    if (offset % bytes != 0) {
        (step == 0 ? first : table.at("stride"))
            .reject(fmt::format("the {}-bit register at {:#x} is misaligned; make it a multiple of {}.",
                                bytes * 8, offset, bytes));
    }
    return window.first + static_cast<Offset>(offset);
}

Field Layout::locate(const Setting& table, std::string_view key, unsigned n) const {
    const unsigned access = access_of(table);
    const Setting* bits = table.find("bits");
    Field field = bits != nullptr ? bits_from(*bits) : Field{.width = access};
    const unsigned per_register = table.integer_or("per_register", 1U, 1, 64);
    field.shift += (n % per_register) * table.integer_or("spacing", field.width, 1, 63);
    if (field.shift + field.width > access) {
        (bits != nullptr ? *bits : table)
            .reject(fmt::format("the field reaches bit {} of a {}-bit register; correct bits, per_register, "
                                "spacing or access.",
                                field.shift + field.width - 1, access));
    }
    field.offset = offset_of(table, key, n / per_register, access / 8);
    return field;
}

Field Layout::claim(const Setting& table, std::string_view key, Role role, unsigned n) {
    const Field field = locate(table, key, n);
    take(field, access_of(table), role, table.at(key));
    return field;
}

Field Layout::mention(const Setting& table, Role role, unsigned n) {
    const Field field = locate(table, "offset", n);
    take({.offset = field.offset}, access_of(table), &Register::strobes, table.at("offset"));
    mentions_.emplace_back(field, role);
    return field;
}

Offset Layout::claim_counter(const Setting& bank, std::string_view key, unsigned n) {
    const unsigned access = access_of(bank);
    const unsigned bytes_of_counter = bank.find("high") != nullptr ? 8 : access / 8;
    const Field whole{.offset = offset_of(bank, key, n, bytes_of_counter), .width = access};
    take(whole, access, &Register::shown, bank.at(key));
    return whole.offset;
}

Switch Layout::claim_switch(const Setting& table, unsigned n) {
    table.at("bits");  // to take the whole register by default would be too easy a mistake
    if (table.find("set") == nullptr && table.find("clear") == nullptr) {
        const Field field = claim(table, "offset", &Register::stored, n);
        const Setting* on = table.find("on");
        const Setting* off = table.find("off");
        const Assignment start{field, on != nullptr ? value_from(*on, field.width) : low_bits(field.width)};
        const Assignment stop{field, off != nullptr ? value_from(*off, field.width) : 0};
        if (start.value == stop.value) table.reject("on and off are the same value; give both.");
        return {start, stop, stop};
    }

    for (const char* key : {"on", "off"}) {
        if (const Setting* value = table.find(key))
            value->reject("set and clear registers are always written with ones; leave this key out.");
    }
    const Field set = claim(table, "set", &Register::strobes, n);
    const Field clear = claim(table, "clear", &Register::strobes, n);
    Switch result{.on = {set, low_bits(set.width)}, .off = {clear, low_bits(clear.width)}};
    if (table.find("offset") != nullptr) {
        const Field state = locate(table, "offset", n);
        if (state != set && state != clear) claim(table, "offset", &Register::shown, n);
        registers_.at(state.offset).shown |= state.mask();
        registers_.at(state.offset).is_read = true;
        result.shown_off = Assignment{state, 0};
    }
    return result;
}

OverflowFlag Layout::claim_flag(const Setting& table, unsigned n) {
    const Setting& bits = table.at("bits");
    const Field status = claim(table, "offset", &Register::shown, n);
    if (status.width != 1) bits.reject("an overflow flag is one bit; give that of the first counter.");
    const Field clear = table.find("clear") != nullptr ? locate(table, "clear", n) : status;
    if (clear != status) claim(table, "clear", &Register::strobes, n);
    registers_.at(clear.offset).strobes |= clear.mask();
    return {status, clear};
}

void Layout::take(const Field& field, unsigned access, Role role, const Setting& by) {
    // Registers are aligned, so only those of the same eight bytes can collide.
    const Offset pair = field.offset & ~Offset{7};
    for (const Offset offset : {pair, pair + 4}) {
        const auto other = registers_.find(offset);
        if (other == registers_.end() || other->second.bits == access) continue;
        by.reject(fmt::format(
            "the {}-bit register at {:#x} overlaps the {}-bit one at {:#x} of {}; give them the same access.",
            access, field.offset, other->second.bits, offset, claims_.at(offset).front().by->origin()));
    }
    std::vector<Claim>& claims = claims_[field.offset];
    for (const Claim& earlier : claims) {
        const std::uint64_t both = earlier.mask & field.mask();
        if (both == 0) continue;
        if (earlier.by == &by) {
            by.reject(fmt::format(
                "two counters' fields overlap in bits {:#x} of the register at {:#x}; raise spacing.", both,
                field.offset));
        }
        by.reject(
            fmt::format("this field overlaps that of {} in bits {:#x} of the register at {:#x}; correct one "
                        "of them.",
                        earlier.by->origin(), both, field.offset));
    }
    claims.push_back({field.mask(), &by});
    Register& taken = registers_[field.offset];
    taken.bits = access;
    taken.*role |= field.mask();
    taken.is_read = taken.is_read || role != &Register::strobes;
}

}  // namespace perfcore::described
