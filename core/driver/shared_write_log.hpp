#pragma once

// The daemons of one machine tell each other of their writes through a shared log. Only the daemon that has
// the log locked may write to its devices, and no daemon ever waits for the lock: it tries again later.
//
// Daemons take turns as reservations do. One that finds no room keeps the lock until there is some, so that
// cheap writes cannot overtake it. And a daemon that was refused has the lock before the one that refused it
// has it again.

#include <optional>

#include "core/driver/write_limit.hpp"

namespace perfcore {

class SharedWriteLog {
public:
    static constexpr Duration until_next_try = std::chrono::milliseconds{5};

    virtual ~SharedWriteLog() = default;

    /// Adds to `history` what other daemons have written meanwhile. False if one of them has the lock. Unless
    /// `keep` is set, the lock is given up when the event loop next runs its timers.
    virtual bool lock(WriteHistory& history, bool keep) = 0;
    /// Keeps the lock for a write that must wait until then, unless this daemon has written since it took it.
    virtual void wait_for_room(Time until) = 0;
    virtual void append(Time time, Writes writes) = 0;
    /// The daemon that had the lock, if the last try failed.
    virtual std::optional<Pid> rival() const = 0;

    // These are for a takeover, after which the writes that a budget has seen must not be added again.

    virtual Writes seen() const = 0;
    virtual void skip(Writes seen) = 0;
    /// Gives up the lock now, if this daemon has it.
    virtual void let_go() = 0;
};

}  // namespace perfcore
