#pragma once

// What every kind of box has in common.

#include <string_view>

#include "core/driver/basic_pmu.hpp"

namespace perfcore::intel_uncore {

constexpr std::uint32_t select_enable = 1U << 22;
/// No event's number: it stands for a fixed counter.
constexpr std::uint64_t clockticks = 0xFF;
/// An occupancy event adds a queue's depth in every cycle. This allows 200 entries at 5 GHz.
constexpr std::uint64_t box_peak_per_second = std::uint64_t{1} << 40;

struct BoxEvent final : PmuEvent {
    /// What its select register holds while it runs.
    std::uint32_t select = 0;
};

std::unique_ptr<BoxEvent> make_box_event(std::uint32_t config, unsigned bits, CounterMask allowed);
inline std::uint32_t select_of(Binding binding) {
    return static_cast<const BoxEvent&>(*binding.event).select;
}

/// `info` with what holds for all of this driver's PMUs.
PmuInfo as_uncore(PmuInfo info);

/// The formats and names of a table of the event file, with those that only `generation` has.
events::Catalog catalog_of(std::string_view box, std::string_view generation = {});

/// The one config word that these PMUs have. Refuses an event that sets another.
std::uint64_t config_of(const PmuInfo& pmu, const EventCode& code);
/// The same, for a select register that lets a client choose the bits `fields`.
std::uint32_t select_fields_of(const PmuInfo& pmu, const EventCode& code, std::uint32_t fields);

}  // namespace perfcore::intel_uncore
