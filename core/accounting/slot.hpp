#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/accounting/tally.hpp"
#include "core/common/counted.hpp"
#include "core/common/managed_pmu.hpp"

namespace perfcore {

/// When a reading was taken, and what was running there.
struct Whereabouts {
    Time time{};
    Cpu cpu{};
    Pid pid{};  ///< 0 for the idle task
};

/// The first reading whose raw total reaches `due_at` clears it and calls `on_due`.
struct SampleCue {
    std::optional<std::uint64_t> due_at;
    std::function<void(const Whereabouts&)> on_due;
};

/// A tally that is still to come.
struct NextTally : Counted<NextTally> {
    std::optional<Tally> tally;
};

/// One member of a place: a driver's event and its running totals.
class Slot : public Counted<Slot> {
    bool pinned_below_;  // first, where it takes no room

public:
    Slot(ManagedPmu& pmu, std::unique_ptr<PmuEvent> event, bool pinned_below)
        : pinned_below_(pinned_below), pmu_(pmu), event_(std::move(event)) {}

    ManagedPmu& pmu() const { return pmu_; }
    PmuEvent& event() const { return *event_; }
    const Tally& tally() const { return tally_; }
    /// Whether the driver was told to pin it although its client did not ask, to keep the kernel from
    /// multiplexing.
    bool pinned_below() const { return pinned_below_; }

    /// Adds a stretch on a counter, which ended in a reading.
    void add_run(const Tally& stretch);
    /// Adds enabled time that no count can be attributed to.
    void add_wait(Duration wait);
    /// Notes that some running time went uncounted, and not how much.
    void add_gap() { ++tally_.gaps; }
    /// Is filled with the tally when something is next added.
    Ref<const NextTally> next_tally();

    /// The tally is complete up to this time of the context, which it was brought to in this sweep.
    Duration accounted_until{};
    Sweep accounted_in{};

    SampleCue* cue = nullptr;  ///< of a sampling event
    std::optional<std::uint64_t> due_at() const { return cue != nullptr ? cue->due_at : std::nullopt; }

private:
    /// An unbroken stretch on a counter.
    struct Slice {
        double raw = 0;
        double ns = 0;
    };

    void end_slice();
    void publish();

    ManagedPmu& pmu_;
    std::unique_ptr<PmuEvent> event_;
    Tally tally_;
    Slice slice_;
    Slice previous_slice_;
    Ref<NextTally> next_tally_;
};

}  // namespace perfcore
