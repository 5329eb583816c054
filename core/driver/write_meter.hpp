#pragma once

// Each PMU instance has a meter, and every write to its registers passes through it. The meter counts the
// write and charges it to the instance's budget, if there is one. The core has a reservation granted before
// it calls a driver, so the meter is the backstop: a driver that understated its cost ends the process rather
// than exceed the limit.

#include <functional>
#include <memory>
#include <optional>

#include "core/driver/write_budget.hpp"

namespace perfcore {

class WriteMeter {
public:
    explicit WriteMeter(const Clock& clock) : clock_(clock) {}

    /// Makes the writes of one call. Their time is taken afterwards and their room checked before, so the
    /// device sees writes no closer together than the budget does.
    template <typename Write>
    void spend(Writes writes, Write&& write) {
        ensure_room(writes);
        spending_ = writes;
        struct Recorder {
            WriteMeter& meter;
            ~Recorder() {
                meter.record_spending();
            }  // A write that throws may still have reached the device.
        } const recorder{*this};
        std::forward<Write>(write)();
    }
    Writes total() const { return total_; }
    const WriteLimits& limits() const;

    /// For a device that only one daemon can use at a time, with or without a limit. `in_use` may change
    /// only within `spend`.
    void exclude_other_daemons_while(std::function<bool()> in_use) { in_use_ = std::move(in_use); }

    // The rest is for the core.

    struct Saved {
        Writes total;
        std::optional<Time> last_write;
        Writes seen_in_log;
    };
    Saved save() const { return {total_, last_write_, shared_log ? shared_log->seen() : Writes{}}; }
    /// Unlike in `charge_to`, the budget knows the earlier writes.
    void restore(const Saved& saved, std::shared_ptr<WriteBudget> budget);

    /// Null if no write ever has to wait.
    WriteBudget* budget() const { return budget_.get(); }
    /// The new budget does not know the earlier writes, so it is spent as of the last one.
    void charge_to(std::shared_ptr<WriteBudget> budget);
    /// For a real device, to which an earlier process may just have written.
    void assume_a_write_now() { last_write_ = clock_.now(); }
    bool excludes_other_daemons() const { return in_use_ != nullptr; }

    /// Where other daemons learn of this instance's writes, whatever budget they give it. It may be null.
    std::unique_ptr<SharedWriteLog> shared_log;
    /// Charges the writes of the `spend` that is under way, if any, which a crash can have cut short.
    void record_spending();
    /// False while another daemon has the device.
    bool lock();
    /// Whether the writes could be made now, whoever is waiting for the budget.
    bool has_room(Writes writes) {
        return writes == Writes{} || !budget_ || (lock() && budget_->has_room(writes));
    }

private:
    void ensure_room(Writes writes);

    const Clock& clock_;
    std::shared_ptr<WriteBudget> budget_;
    std::function<bool()> in_use_;
    std::optional<Time> last_write_;
    Writes spending_;
    Writes total_;
};

}  // namespace perfcore
