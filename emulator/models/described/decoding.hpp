#pragma once

#include <functional>
#include <optional>

#include "backends/described/description/description.hpp"

namespace perfcore::emulator {

using FieldValues = std::function<std::uint64_t(const described::Field&)>;

/// The event that a counter counts while its selects and the filters have these values, if they mean one. Of
/// several codes that give the same values, it is the lowest.
std::optional<described::Config> decode_event(const described::Description& description,
                                              const described::Counter& counter, const FieldValues& value_of);

/// The code that `decode_event` gives for this one. `counter` can count it.
described::Config canonical_event(const described::Description& description,
                                  const described::Counter& counter, const described::Config& code);

}  // namespace perfcore::emulator
