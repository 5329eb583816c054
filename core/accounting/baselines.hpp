#pragma once

#include <memory>

#include "core/accounting/shared_event.hpp"
#include "core/accounting/totals.hpp"

namespace perfcore {

/// One event's share of the slots that it has counted through: baselines, and nothing that others can see.
///
/// `unread` is how long the slot has run since its last reading, and is zero unless the write limit refused
/// a new one. The counts of such a stretch cannot be split at its middle, so an event that comes or goes
/// there gets its part of the enabled time, and neither counts nor running time.
class Baselines {
public:
    bool attached() const { return shared_ != nullptr; }
    void attach(SharedEvent& shared, Duration unread);
    void detach(Duration unread);

    void reset(Duration unread);
    /// Takes over the totals of a detached ledger.
    void absorb(const Baselines& other);

    /// Since the event was opened, up to the slot's last reading.
    Totals total() const;
    /// Its enabled time, brought up to now.
    Duration enabled_so_far(Duration unread) const;
    const Totals& total_at_reset() const { return history().at_reset; }

private:
    struct History {
        Totals banked;
        Totals at_reset;
        Totals baseline;
        Ref<const NextTotals> late_baseline;  // when attached without a reading

        bool operator==(const History&) const = default;
    };

    static const History no_history;

    const History& history() const { return history_ ? *history_ : no_history; }
    void record(History history);

    SharedEvent* shared_ = nullptr;
    std::unique_ptr<History> history_;  // none while the totals are simply the slot's
};

}  // namespace perfcore
