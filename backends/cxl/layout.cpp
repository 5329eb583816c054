#include "backends/cxl/layout.hpp"

#include "backends/cxl/registers.hpp"
#include "base/error.hpp"

namespace perfcore::cxl {
namespace {

constexpr std::uint64_t vendor_and_group(std::uint64_t config) { return config & ~group::events.mask(); }

}  // namespace

Layout::Layout(bus::Mmio& mmio) {
    const std::uint64_t offers = mmio.read(capability::reg);
    bits_ = capability::width.of(offers);
    if (offers == all_ones) throw Refusal(EIO, "The CPMU reads all ones; check that the device is present.");
    if (bits_ == 0 || bits_ > 64) {
        throw Refusal(EIO, "The CPMU claims {}-bit counters, not 1 to 64; check the device's address.",
                      bits_);
    }
    filters_ = capability::filters.of(offers);
    const std::uint64_t needed =
        capability::writable_while_frozen.mask() | capability::freezes.mask() | capability::interrupts.mask();
    handles_overflow_ = (offers & needed) == needed;

    const unsigned last_group = capability::last_group.of(offers);
    std::bitset<32> reserved;
    for (CounterIndex counter = 0; counter <= capability::last_counter.of(offers); ++counter) {
        const std::uint64_t word = mmio.read(control::reg(counter));
        const control::Type type{control::type.of(word)};
        const unsigned index = control::group.of(word);
        if (type == control::Type::configurable) {
            configurable_.set(counter);
        } else if (type == control::Type::fixed && index <= last_group) {
            reserved.set(index);
            fixed_.push_back(
                {counter, vendor_and_group(mmio.read(group::reg(index))) | control::events.of(word)});
        } else {
            continue;
        }
        counters_.push_back(counter);
    }
    if (counters_.empty()) {
        throw Refusal(EIO, "The CPMU has no fixed-function or configurable counter; remove this [[device]].");
    }
    for (unsigned index = 0; index <= last_group; ++index) {
        if (!reserved[index]) open_groups_.push_back({index, mmio.read(group::reg(index))});
    }
}

Match Layout::match(std::uint64_t config) const {
    Match match;
    for (const Fixed& fixed : fixed_) match.fixed[fixed.counter] = fixed.config == config;
    // Of several groups that would do, the last wins, as in Linux.
    for (const auto& [index, supported] : open_groups_) {
        if (vendor_and_group(supported) != vendor_and_group(config) || (config & ~supported) != 0) continue;
        match.configurable = configurable_;
        match.group = index;
    }
    return match;
}

}  // namespace perfcore::cxl
