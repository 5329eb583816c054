#pragma once

// A SharedEvent is one member of a SchedGroup: the driver's event, and all that it has counted. Its totals
// only grow, and no client can reset them. It lives until the hardware has let go of it, which under a
// write limit can be after its last client has gone.

#include <functional>
#include <memory>
#include <optional>

#include "base/ref.hpp"
#include "core/accounting/totals.hpp"
#include "core/common/managed_pmu.hpp"

namespace perfcore {

struct ProgrammedEvent;

/// When a reading was taken, and what was running there.
struct SampleOrigin {
    Time time{};
    Cpu cpu{};
    Pid pid{};  ///< 0 for the idle task
};

/// The first reading whose raw total reaches `due_at` clears it and calls `on_due`.
struct SampleTrigger {
    std::optional<std::uint64_t> due_at;
    std::function<void(const SampleOrigin&)> on_due;
};

/// Stands for the totals at the next reading. An event that attaches while no reading can be paid for takes
/// that one as its baseline.
struct NextTotals : RefCounted<NextTotals> {
    std::optional<Totals> totals;
};

class SharedEvent : public RefCounted<SharedEvent> {
    // These come first, in the padding after the reference count.
    bool pinned_below_;
    bool waiting_ = false;
    bool being_handed_over_ = false;

public:
    SharedEvent(ManagedPmu& pmu, std::unique_ptr<PmuEvent> event, bool pinned_below)
        : pinned_below_(pinned_below), pmu_(pmu), event_(std::move(event)) {}

    ManagedPmu& pmu() const { return pmu_; }
    PmuEvent& event() const { return *event_; }
    const Totals& totals() const { return totals_; }
    /// Whether the driver was told to pin it although its client did not ask, to keep the kernel from
    /// multiplexing.
    bool pinned_below() const { return pinned_below_; }

    /// Adds a stretch on a counter, which ended in a reading.
    void add_run(const Totals& stretch);
    /// Adds enabled time that no count can be attributed to.
    void add_wait(Duration wait);
    /// Adds enabled time in which the driver stopped its counter for a moment. That does not end its slice.
    void add_pause(Duration pause);
    /// It was running in another daemon, so its wait for a start here is part of the takeover's pause.
    void note_handover() { being_handed_over_ = true; }
    /// Notes that some running time went uncounted, and not how much.
    void add_gap() { ++totals_.gaps; }
    /// Is filled with the totals when something is next added.
    Ref<const NextTotals> next_totals();

    /// The totals are complete up to this time of the context, and were brought there in this operation.
    Duration accounted_until{};
    OperationId accounted_in{};

    ProgrammedEvent* programmed = nullptr;  ///< HwState keeps this.
    SampleTrigger* trigger = nullptr;       ///< of a sampling event
    std::optional<std::uint64_t> due_at() const {
        return trigger != nullptr ? trigger->due_at : std::nullopt;
    }

private:
    /// An unbroken stretch on a counter, or off it.
    struct Spell {
        double raw = 0;
        double ns = 0;
    };

    void end_slice();
    void publish();

    ManagedPmu& pmu_;
    std::unique_ptr<PmuEvent> event_;
    Totals totals_;
    Spell spell_;
    float previous_rate_ = 0;  // of the last slice that has ended
    float previous_ns_ = 0;
    Ref<NextTotals> next_totals_;
};

}  // namespace perfcore
