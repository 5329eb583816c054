#pragma once

// Several clients can count through one SharedEvent, and each must see only its own count. So a client's
// event keeps the totals that the SharedEvent had when it attached, and subtracts them. To enable, disable
// or reset an event only moves its baselines, which nobody else can see.
//
// `unread` is how long the SharedEvent has run since its last reading. It is zero unless the write limit
// refused a new one. The count of such a stretch cannot be split, so an event that comes or goes in it gets
// its part of the enabled time, and neither counts nor running time.

#include <memory>

#include "core/accounting/shared_event.hpp"
#include "core/accounting/totals.hpp"

namespace perfcore {

class Baselines {
public:
    bool attached() const { return shared_ != nullptr; }
    void attach(SharedEvent& shared, Duration unread);
    void detach(Duration unread);

    void reset(Duration unread);
    /// Takes over the totals of a child's event, which must be detached.
    void absorb(const Baselines& other);
    /// Starts a detached event from the totals that it had in another daemon.
    void restore(const Totals& total, const Totals& at_reset) {
        record({.banked = total, .at_reset = at_reset});
    }

    /// The `unread` that it attached with, until the next reading.
    Duration attached_after() const;
    /// Since the event was opened, up to the shared event's last reading.
    Totals total() const;
    /// Its enabled time, brought up to now.
    Duration enabled_so_far(Duration unread) const;
    const Totals& total_at_reset() const { return history().at_reset; }

private:
    struct History {
        Totals banked;
        Totals at_reset;
        Totals baseline;
        Ref<const NextTotals> late_baseline;  // It is set if the event attached without a reading.

        bool operator==(const History&) const = default;
    };

    static const History no_history;

    const History& history() const { return history_ ? *history_ : no_history; }
    void record(History history);

    SharedEvent* shared_ = nullptr;
    std::unique_ptr<History> history_;  // It is null while the totals are simply the SharedEvent's.
};

}  // namespace perfcore
