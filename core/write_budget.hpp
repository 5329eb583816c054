#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/units.hpp"

namespace perfcore {

/// At most `writes` register writes in any window of length `per`, both ends included.
struct WriteLimit {
    Writes writes;
    Duration per{};

    bool operator==(const WriteLimit&) const = default;
};

/// The sliding windows that every write to one PMU instance passes through.
///
/// The core asks when a change can be paid for before it calls a driver. `spend` is the backstop: a driver
/// that understated its cost ends the process rather than exceed the limit.
class WriteBudget {
public:
    explicit WriteBudget(const Clock& clock) : clock_(clock) {}

    /// Makes one write. Its time is taken afterwards and its room checked before, so the device sees writes
    /// no closer together than the budget does.
    template <typename Write>
    void spend(Write&& write) {
        ensure_room();
        struct Charge {
            WriteBudget& budget;
            ~Charge() { budget.record(); }  // a write that throws may still have reached the device
        } const charge{*this};
        std::forward<Write>(write)();
    }

    /// Writes from before a change of limits were not all logged, so the new windows start as if they had
    /// been filled at the moment of the last write.
    void set_limits(std::vector<WriteLimit> limits);
    /// Fills the windows now, for a real device that an earlier process may just have written to.
    void start_spent();

    const std::vector<WriteLimit>& limits() const { return limits_; }
    /// The most that can ever be spent at once.
    Writes capacity() const;
    /// How long it takes to earn `capacity()` at the even pace: with one limit, its window.
    Duration refill_time() const;
    /// The earliest time at which `cost` can be spent, which is at most `capacity()`.
    Time available_at(Writes cost) const;
    bool affords(Writes cost) const {
        return cost.count == 0 || limits_.empty() || available_at(cost) <= clock_.now();
    }
    Writes used(const WriteLimit& limit) const;
    Writes total() const { return total_; }

private:
    void ensure_room() const;
    void record();
    void fill_at(Time time);
    std::size_t log_length() const;

    const Clock& clock_;
    std::vector<WriteLimit> limits_;
    std::deque<Time> log_;  // the latest writes, oldest first
    std::optional<Time> last_write_;
    Writes total_;
};

/// The most that can ever be spent at once under `limits`.
Writes capacity_of(const std::vector<WriteLimit>& limits);

/// The longest `per` of `limits`.
Duration longest_window(const std::vector<WriteLimit>& limits);

/// The even spacing at which changes of `cost` each never have to wait.
Duration pace_of(const std::vector<WriteLimit>& limits, Writes cost);

}  // namespace perfcore
