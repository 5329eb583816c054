#pragma once

#include <memory>
#include <vector>

#include "backends/power/mmcr.hpp"
#include "core/driver/metered.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::power {

constexpr Pmc pmc_of(CounterIndex counter) { return counter + 1; }
constexpr CounterIndex counter_of(Pmc pmc) { return pmc - 1; }

struct PowerEvent final : PmuEvent {
    std::vector<Code> alternatives;
    Exclude exclude;
    bool has_leader = false;

    void leave_group() override { has_leader = false; }
};

/// The six counters of one hardware thread. None has an enable bit of its own, so every change freezes them
/// all and programs the whole set.
class ThreadCounters final : public PmuInstance {
public:
    /// MMCR0 and MMCRA twice each, MMCR1 to MMCR3, and every PMC.
    static constexpr Writes reprogramming{7 + last_pmc};

    ThreadCounters(const Processor& processor, std::shared_ptr<bus::Sprs> sprs, const Clock& clock);
    ~ThreadCounters() override;

    Writes cost(const Change& /*change*/) const override { return reprogramming; }
    void apply(const Change& change) override;
    Reading read(Binding binding, OperationId operation) override;
    void read_controls(std::span<const Binding> bindings, Controls& controls) override;
    CounterSource source_of(Binding binding) const override;

    Writes alarm_cost() const override { return {1}; }
    std::optional<std::uint64_t> set_alarm(Binding binding, std::uint64_t after) override;
    Writes overflow_cost() const override { return {interrupt_ != nullptr ? last_pmc + 1 : 0}; }
    void clear_overflow() override;
    std::optional<Time> frozen_since(Binding binding) override;

    bool has_leftovers() const override;
    void clear_one_leftover() override;
    void forget_state() override { mmcr0_ = idle_.mmcr0; }

private:
    Mmcrs mmcrs_for(const Change& change) const;
    bool is_frozen_by_overflow(std::uint64_t mmcr0) const;
    void update(bus::Spr spr, std::uint64_t value);

    const Clock& clock_;
    Processor processor_;
    Mmcrs idle_;
    mutable Metered<bus::Spr> sprs_;  // reading an SPR changes nothing
    InterruptLine* interrupt_;
    std::uint64_t mmcr0_ = idle_.mmcr0;  // as it is between overflows
    Duration paused_{};
};

}  // namespace perfcore::power
