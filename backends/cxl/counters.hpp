#pragma once

#include <cstdint>
#include <memory>

#include "backends/cxl/layout.hpp"
#include "backends/cxl/registers.hpp"
#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::cxl {

struct CpmuEvent final : PmuEvent {
    CounterMask fixed_counters;
    std::uint64_t selection = 0;  ///< the events and group fields, for a configurable counter
    std::uint64_t condition = 0;  ///< the threshold, invert and edge fields
    std::uint32_t hdm_filter = filter::off;
};

enum class Mode {
    interrupt,  ///< an overflow freezes every counter until it is handled; raw values are 64 bits wide
    polled,     ///< counters wrap freely
};

/// The counters of one CPMU. Starting and stopping never freezes the block, which would cost the other
/// counters their events.
class Counters final : public IndependentCounters {
public:
    Counters(std::shared_ptr<bus::Mmio> window, const Clock& clock, Layout layout, Mode mode);
    ~Counters() override;

    /// With room to clear the worst that an earlier owner can leave, so that a write limit which was accepted
    /// once is also accepted after a crash.
    Writes one_turn() const;
    Writes one_swap() const;

    Writes cost(const Change& change) const override;
    void apply(const Change& change) override;
    Reading read(Binding binding, OperationId operation) override;
    void read_controls(std::span<const Binding> bindings, Controls& controls) override;
    CounterSource source_of(Binding binding) const override;

    std::optional<Time> frozen_since(Binding binding) override;
    Writes overflow_cost() const override;
    void clear_overflow() override;

    void forget_state() override;

private:
    void add(Binding binding) override;
    void del(Binding binding) override;

    Writes takeover_cost() const;
    void take_over();
    bool has_overflowed();
    /// Clears those of these status bits that are set.
    void clear_status(std::uint64_t bits);
    std::uint64_t value_of(CounterIndex counter);
    std::uint64_t largest_value() const { return low_bits(layout_.bits()); }

    template <typename Reg, typename Value>
    void write_if_different(Reg reg, Value value) {
        if (mmio_.read(reg) != value) mmio_.write(reg, value);
    }

    MeteredMmio mmio_;
    Layout layout_;
    Mode mode_;
    std::uint64_t status_bits_ = 0;  ///< those of `layout_.counters()`
    bool found_flags_ = false;       ///< a freeze or status bit was set at probe
    bool taken_over_ = false;
};

}  // namespace perfcore::cxl
