#pragma once

#include <memory>
#include <optional>

#include "core/slot.hpp"
#include "core/tally.hpp"

namespace perfcore {

/// One event's share of the slots that it has counted through: baselines, and nothing that others can see.
///
/// `unread` is how long the slot has run since its last reading, and is zero unless the write limit refused
/// a new one. The counts of such a stretch cannot be split at its middle, so an event that comes or goes
/// there gets its part of the enabled time, and neither counts nor running time.
class Ledger {
public:
    bool attached() const { return slot_ != nullptr; }
    void attach(Slot& slot, Duration unread);
    void detach(Duration unread);

    void reset(Duration unread);
    /// Takes over the totals of a detached ledger.
    void absorb(const Ledger& other);

    /// Since the event was opened, up to the slot's last reading.
    Tally total() const { return banked_ + since_attach(Duration::zero()).value_or(Tally{}); }
    /// The same, with the enabled time brought up to now.
    Tally total_so_far(Duration unread) const;
    const Tally& total_at_reset() const { return at_reset_; }

private:
    std::optional<Tally> since_attach(Duration unread) const;

    Tally banked_;
    Tally at_reset_;
    Slot* slot_ = nullptr;
    Tally baseline_;
    std::shared_ptr<const std::optional<Tally>> late_baseline_;  // when attached without a reading
};

}  // namespace perfcore
