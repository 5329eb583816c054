#include "emulator/models/cxl/design.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace perfcore::emulator::cxl {
namespace {

std::uint32_t up_to(const Setting& setting, std::uint32_t most) {
    return static_cast<std::uint32_t>(setting.integer(0, most));
}

const Setting::List& list_of_up_to(const Setting& setting, std::size_t most) {
    const Setting::List& list = setting.list();
    if (list.empty() || list.size() > most) setting.reject(fmt::format("give 1 to {} entries.", most));
    return list;
}

Design::Capability capability_from(const Setting& entry) {
    entry.allow_only({"vid", "gid", "events"});
    return {(up_to(entry.at("vid"), 0xFFFF) << 16) | up_to(entry.at("gid"), 0xFFFF),
            up_to(entry.at("events"), 0xFFFF'FFFF)};
}

Design::Counter counter_from(const Setting& entry) {
    const auto type = static_cast<CounterType>(
        entry.at("type").choice({"free_running", "fixed", "configurable", "reserved"}));
    if (type == CounterType::configurable || type == CounterType::reserved) {
        entry.allow_only({"type"});
        return {type};
    }
    entry.allow_only({"type", "capability", "events"});
    return {type, up_to(entry.at("capability"), 31), up_to(entry.at("events"), 0xFFFF'FFFF)};
}

}  // namespace

Design::Design(const Setting& description) {
    using namespace std::chrono_literals;
    description.allow_only({"type", "capabilities", "counters", "bits", "filters", "vector", "version",
                            "writable_while_frozen", "freeze", "interrupt", "overflow", "residual",
                            "interrupt_latency", "freezes_disabled_counters", "removed_after",
                            "peak_per_second"});
    const auto read_list = [&](const char* key, auto& into, std::size_t most, auto entry_from) {
        const Setting* setting = description.find(key);
        if (setting == nullptr) return;
        into.clear();
        std::ranges::transform(list_of_up_to(*setting, most), std::back_inserter(into), entry_from);
    };
    read_list("capabilities", capabilities, 32, capability_from);
    read_list("counters", counters, 64, counter_from);
    bits = description.integer_or("bits", bits, 0, 255);  // also widths that a driver must refuse
    filters = description.integer_or("filters", filters, 0, 0xFF);
    vector = description.integer_or("vector", vector, 0, 15);
    version = description.integer_or("version", version, 0, 15);
    writable_while_frozen = description.flag("writable_while_frozen", writable_while_frozen);
    freeze = description.flag("freeze", freeze);
    interrupt = description.flag("interrupt", interrupt);
    freezes_disabled_counters = description.flag("freezes_disabled_counters", freezes_disabled_counters);

    if (const Setting* kind = description.find("overflow"))
        overflow = static_cast<Overflow>(kind->choice({"wrap", "residual", "stop"}));
    if (overflow == Overflow::residual) {
        // A residual of the largest value would look like a stop.
        const auto most = static_cast<std::int64_t>(low_bits(std::min(bits, 32U))) - 1;
        residual = static_cast<std::uint64_t>(description.at("residual").integer(0, most));
    } else if (const Setting* unused = description.find("residual")) {
        unused->reject("this needs overflow = \"residual\".");
    }
    if (const Setting* latency = description.find("interrupt_latency"))
        interrupt_latency = latency->duration(0ns, 1h);
    if (const Setting* removal = description.find("removed_after"))
        removed_after = removal->duration(0ns, 24h);
    const Setting* peak = description.find("peak_per_second");
    const double usual_peak = interrupt && freeze && writable_while_frozen ? 1e13 : 1e11;
    peak_per_second = peak != nullptr ? peak->number(1, 1e13) : usual_peak;
}

std::uint64_t Design::capability_register() const {
    const auto at = [](std::uint64_t value, unsigned shift) { return value << shift; };
    return at(counters.size() - 1, 0) | at(bits, 8) | at(capabilities.size() - 1, 20) | at(filters, 32) |
           at(vector, 44) | at(writable_while_frozen, 48) | at(freeze, 49) | at(interrupt, 50) |
           at(version, 60);
}

}  // namespace perfcore::emulator::cxl
