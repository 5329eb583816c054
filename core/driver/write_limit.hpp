#pragma once

// A write limit is a sliding window: in no stretch of time of length `per`, both ends included, may there be
// more than `writes` register writes. Several limits can hold at once. Nothing is saved up while a device is
// idle.

#include <deque>
#include <optional>
#include <vector>

#include "base/units.hpp"

namespace perfcore {

struct WriteLimit {
    Writes writes;
    Duration per{};

    bool operator==(const WriteLimit&) const = default;
};
using WriteLimits = std::vector<WriteLimit>;

/// The most that can ever be spent at once.
Writes capacity_of(const WriteLimits& limits);
Duration longest_window(const WriteLimits& limits);
/// The even spacing at which changes of `cost` each never have to wait.
Duration pace_of(const WriteLimits& limits, Writes cost);

/// The writes that are still inside some window. It takes memory for the writes that were made, and none for
/// those that a limit allows.
class WriteHistory {
public:
    struct Burst {
        Time time;
        Writes writes;
    };

    explicit WriteHistory(WriteLimits limits = {}) : limits_(std::move(limits)) {}

    const WriteLimits& limits() const { return limits_; }
    /// Writes that are older than the newest count as made with it, which errs on the safe side.
    void add(Time time, Writes writes);
    /// Stands in for an unknown number of writes, by leaving no room in any window.
    void fill(Time time);

    /// The earliest time at which `cost` can be spent. It must be within the capacity.
    Time available_at(Writes cost) const;
    Writes used(const WriteLimit& limit, Time now) const;
    std::optional<Time> last_write() const {
        return entries_.empty() ? std::nullopt : std::optional(entries_.back().time);
    }
    /// Oldest first.
    std::vector<Burst> bursts() const;

private:
    struct Entry {
        Time time;
        std::uint64_t writes_before = 0;
    };

    WriteLimits limits_;
    std::deque<Entry> entries_;  // oldest first
    std::uint64_t total_ = 0;
};

}  // namespace perfcore
