#pragma once

// A write budget is a write limit with a queue in front of it. One budget can serve one PMU instance, all
// tasks of a PMU, or several PMUs. Whoever needs writes has a Reservation, and asks for them through it. The
// budget grants the reservation that was served longest ago, and no other, as soon as the limit has room for
// it.
//
// The bound on unfairness follows from that, and `grant` is the one function that enforces it:
//
//   While a reservation waits, every other is granted at most once. The only exception is one that was told
//   to hold writes, which goes first once for each time that it was told so.
//
// So cheap requests cannot overtake a dear one for ever, and a client that opens and closes in a loop gets
// one turn in each round, like everyone else. Nothing is spent while the head of the queue waits, so it is
// granted within one window, and a reservation that has N others before it within N + 1 windows.

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "core/driver/shared_write_log.hpp"

namespace perfcore {

class WriteBudget;

/// One holder's position in the queue of a budget. It keeps that position from one request to the next.
class Reservation {
public:
    /// `wake` is called from a timer when the holder should ask again. It must outlive the reservation.
    Reservation(Time now, const std::function<void()>& wake) : order_{.served_at = now}, wake_(wake) {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { cancel(); }

    bool waits() const { return wanted_.has_value(); }
    /// Leaves the queue, and gives back what it holds.
    void cancel();

private:
    friend class WriteBudget;

    struct Order {
        bool is_ordinary = true;  // false while it holds writes
        Time served_at;
        std::uint64_t serial = 0;  // orders those of one instant; 0 until it first asks

        auto operator<=>(const Order&) const = default;
    };

    std::shared_ptr<WriteBudget> budget_;  // the one that it last asked
    Order order_;
    std::optional<Writes> wanted_;
    Writes held_;
    const std::function<void()>& wake_;
};

class WriteBudget : public std::enable_shared_from_this<WriteBudget> {
public:
    struct Saved {
        WriteLimits limits;
        std::vector<WriteHistory::Burst> recent;
        Writes seen_in_log;
    };

    /// `log` is for a budget that has a name, under which other daemons know it too.
    explicit WriteBudget(Clock& clock, std::unique_ptr<SharedWriteLog> log = nullptr);

    const WriteLimits& limits() const { return history_.limits(); }
    /// The old limits did not keep all that the new ones need, so these start as if they had been used up at
    /// the moment of the last write.
    void set_limits(WriteLimits limits);
    Writes used(const WriteLimit& limit) const { return history_.used(limit, clock_.now()); }

    /// True if the writes may be made, until the event loop next runs its timers. Otherwise the reservation
    /// waits for them, in place of whatever it asked for before, and is woken when its turn has come.
    /// `device_log` is that of the instance which is to be written to, and must be locked.
    bool grant(Reservation& reservation, Writes writes, SharedWriteLog* device_log = nullptr);
    /// Keeps writes unspent for something that cannot wait once it has happened, such as an overflow.
    void hold(Reservation& reservation, Writes writes);

    Saved save() const;
    /// Only for a budget that has not been used.
    void restore(const Saved& saved);
    void let_go_of_log() {
        if (log_) log_->let_go();
    }

private:
    friend class Reservation;
    friend class WriteMeter;

    bool lock() { return !log_ || log_->lock(history_, false); }
    bool has_room(Writes writes) { return lock() && history_.available_at(writes) <= clock_.now(); }
    void record(Time time, Writes writes);
    void take_over(Reservation& reservation);
    void dequeue(Reservation& reservation);
    Writes with_holds_of_others(const Reservation& reservation) const;
    void arm();
    void wake_head();

    Clock& clock_;
    WriteHistory history_;
    std::unique_ptr<SharedWriteLog> log_;
    Time next_try_ = Time::min();  // for a log that another daemon had locked

    std::map<Reservation::Order, Reservation*> queue_;
    Writes held_;
    std::uint64_t serials_ = 0;
    Reservation* woken_ = nullptr;  // until it has asked again
    Timer timer_;
};

}  // namespace perfcore
