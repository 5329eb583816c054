#pragma once

#include <optional>

#include "backends/described/registers.hpp"
#include "backends/described/saturation_watch.hpp"
#include "base/clock.hpp"

namespace perfcore::described {

/// Reads one event's counter, and holds its overflow flag to the peak rate of its description. The core's
/// polls see every wrap only if that rate is true, and it is a figure that somebody typed. Nothing can tell
/// how many wraps were missed, so a flag that disproves the rate is refused and never corrected.
class WrapWatch {
public:
    /// Makes one write at most, to clear the counter's overflow flag, and only if `may_write`.
    std::uint64_t read(const Counter& counter, Registers& registers, SaturationWatch& saturation,
                       const Clock& clock, bool may_write);
    /// The counter has been restarted, or may have been, so the next reading says nothing of its rate.
    void note_restart() { last_.reset(); }

private:
    struct Sighting {
        std::uint64_t value = 0;
        Time not_before;
    };

    void check_flag(const Counter& counter, std::uint64_t value, bool flagged, Duration at_most);

    std::optional<Sighting> last_;
    /// Whether a wrap that is known of, or was before our time, may have set the flag.
    bool flag_explained_ = false;
};

}  // namespace perfcore::described
