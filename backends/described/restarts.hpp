#pragma once

// Makes counters that saturate or freeze look to the core like ones that wrap.
//
// Such a counter is restarted at the first reading after it has passed a quarter of its range, and readings
// come at least once a quarter at its peak rate. A restart may stop or zero any of the counters, so all that
// run are read before and after it, and the difference is carried. The moment between is a pause, and not
// running time.

#include <functional>
#include <set>
#include <vector>

#include "backends/described/registers.hpp"
#include "base/clock.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::described {

class Restarts {
public:
    using Running = std::set<const Counter*>;

    Restarts(const Description& description, Registers& registers, const Clock& clock);

    /// The most writes of one `keep_going`.
    Writes cost() const { return cost_; }
    std::optional<Duration> poll_interval() const { return poll_interval_; }

    /// Restarts this counter if that is due, and any that would freeze it. Returns whether it did.
    bool keep_going(const Counter& counter, const std::function<Running()>& running);
    /// Runs `work`, which may stop or zero the running counters.
    void pause_for(const Running& running, const std::function<void()>& work);

    /// For a value that was just read from the counter.
    Reading reading_of(const Counter& counter, std::uint64_t value) const;
    /// The writes that `pause_for` adds to those of its work.
    Writes cost_to_pause() const;
    /// The device has been programmed from idle, which mends a pause that an error cut short.
    void note_beginning() { is_paused_ = false; }

private:
    struct Carried {
        std::uint64_t count = 0;
        std::uint32_t gaps = 0;
    };

    bool restart_if_due(const Counter& counter, const std::function<Running()>& running);
    void note_if_stopped(const Counter& counter, std::uint64_t value);
    std::size_t index_of(const Counter& counter) const {
        return static_cast<std::size_t>(&counter - description_.counters.data());
    }

    const Description& description_;
    Registers& registers_;
    const Clock& clock_;
    std::vector<const Counter*> freezers_;
    std::vector<Carried> carried_;
    Duration paused_{};
    Writes cost_;
    std::optional<Duration> poll_interval_;
    bool is_paused_ = false;
};

}  // namespace perfcore::described
