#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "base/units.hpp"

namespace perfcore {

/// At most `writes` register writes in any window of length `per`, both ends included.
struct WriteLimit {
    Writes writes;
    Duration per{};

    bool operator==(const WriteLimit&) const = default;
};

/// Where the daemons of one machine tell each other of their writes to one device. Only the daemon that has
/// it locked may write, and none ever waits for the lock.
class SharedWriteLog {
public:
    /// What the other daemons have written since this one last had the lock.
    struct News {
        std::vector<Time> writes;  ///< oldest first
        bool has_earlier = false;  ///< there were more before those, whose times are no longer known
    };

    virtual ~SharedWriteLog() = default;

    /// Nothing if another daemon has it. Otherwise `keep_locked` must follow.
    virtual std::optional<News> lock() = 0;
    /// A lock that is not kept is given up when the event loop next runs its timers.
    virtual void keep_locked(bool keep) = 0;
    virtual void append(Time time) = 0;
    /// Who had it, if the last `lock` failed.
    virtual std::optional<Pid> rival() const = 0;
};

/// The sliding windows that every write to one PMU instance passes through.
///
/// The core asks when a change can be paid for before it calls a driver. `spend` is the backstop: a driver
/// that understated its cost ends the process rather than exceed the limit.
class WriteBudget {
public:
    explicit WriteBudget(const Clock& clock) : clock_(clock) {}

    /// Makes the writes of one call. Their time is taken afterwards and their room checked before, so the
    /// device sees writes no closer together than the budget does.
    template <typename Write>
    void spend(Writes writes, Write&& write) {
        ensure_room(writes);
        struct Charge {
            WriteBudget& budget;
            Writes writes;
            ~Charge() { budget.record(writes); }  // a write that throws may still have reached the device
        } const charge{*this, writes};
        std::forward<Write>(write)();
    }
    template <typename Write>
    void spend(Write&& write) {
        spend(Writes{1}, std::forward<Write>(write));
    }

    /// Writes from before a change of limits were not all logged, so the new windows start as if they had
    /// been filled at the moment of the last write.
    void set_limits(std::vector<WriteLimit> limits);
    /// Fills the windows now, for a real device that an earlier process may just have written to.
    void start_spent();

    /// From now on the windows hold the writes of the machine's other daemons too.
    void share_through(std::unique_ptr<SharedWriteLog> log) { shared_ = std::move(log); }
    /// For a device that only one daemon can use at a time, with or without a limit. `in_use` may change
    /// only within `spend`.
    void exclude_other_daemons_while(std::function<bool()> in_use) { in_use_ = std::move(in_use); }
    /// The daemon that this one is waiting for.
    std::optional<Pid> rival() const { return is_shared() ? shared_->rival() : std::nullopt; }

    const std::vector<WriteLimit>& limits() const { return limits_; }
    /// Whether a write can ever have to wait.
    bool can_delay() const { return !limits_.empty() || is_shared(); }
    /// The most that can ever be spent at once.
    Writes capacity() const;
    /// How long it takes to earn `capacity()` at the even pace: with one limit, its window.
    Duration refill_time() const;
    /// When to ask again for `cost`, which is at most `capacity()`. If that is now or earlier, the writes can
    /// be made until the event loop next runs its timers.
    Time available_at(Writes cost);
    bool affords(Writes cost) {
        return cost.count == 0 || !can_delay() || available_at(cost) <= clock_.now();
    }
    Writes used(const WriteLimit& limit) const;
    Writes total() const { return total_; }

private:
    bool is_shared() const { return shared_ && (!limits_.empty() || in_use_); }
    bool lock_shared_log();
    void ensure_room(Writes writes);
    void record(Writes writes);
    void log(Time time, std::size_t writes);
    void fill_at(Time time);
    std::size_t log_length() const;

    const Clock& clock_;
    std::vector<WriteLimit> limits_;
    std::deque<Time> log_;  // the latest writes, oldest first
    std::optional<Time> last_write_;
    Writes total_;
    std::unique_ptr<SharedWriteLog> shared_;
    std::function<bool()> in_use_;
};

/// The most that can ever be spent at once under `limits`.
Writes capacity_of(const std::vector<WriteLimit>& limits);

/// The longest `per` of `limits`.
Duration longest_window(const std::vector<WriteLimit>& limits);

/// The even spacing at which changes of `cost` each never have to wait.
Duration pace_of(const std::vector<WriteLimit>& limits, Writes cost);

}  // namespace perfcore
