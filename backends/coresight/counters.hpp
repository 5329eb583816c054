#pragma once

#include <deque>
#include <optional>

#include "backends/coresight/registers.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::coresight {

/// What an event puts in its counter's registers.
struct CounterEvent final : PmuEvent {
    std::uint32_t number = 0;
    std::uint32_t filter = 0;
    std::optional<std::uint32_t> filter2;
};

/// The counters of one device. Each has its own enable bit, so a change leaves the others running, and only
/// the first start and the last stop write PMCR.
class Counters final : public PmuInstance {
public:
    Counters(std::shared_ptr<bus::Mmio> window, const Layout& layout, const Clock& clock);
    ~Counters() override;

    /// For PmuInfo.
    Writes one_turn(bool has_filter2) const;
    Writes one_swap(bool has_filter2) const;

    Writes cost(const Change& change) const override;
    void apply(const Change& change) override;
    Reading read(Binding binding, OperationId operation) override;
    void read_controls(std::span<const Binding> bindings, Controls& controls) override;
    CounterSource source_of(Binding binding) const override;

    Writes overflow_cost() const override;
    void clear_overflow() override;

    bool has_leftovers() const override { return !cleanup_.empty(); }
    void clear_one_leftover() override;
    void forget_state() override;

private:
    struct Write {
        bus::Reg32 reg;
        std::uint32_t value = 0;
    };
    using Script = std::vector<Write>;

    /// The writes that a change makes before its counters are preloaded, and those after.
    Script before_preloads(const Change& change) const;
    Script after_preloads(const Change& change) const;
    CounterMask left_enabled(const Change& change) const;
    bool is_cycle_counter(CounterIndex n) const { return layout_.has_cycle_counter && n == cycle_counter; }
    void run(const Script& script);

    Writes preload_cost() const { return {layout_.split() ? 2U : 1U}; }
    void preload(CounterIndex n);
    Writes switch_cost() const { return {interrupt_ != nullptr ? 2U : 1U}; }
    Writes setup_cost(bool has_filter2) const;

    MeteredMmio regs_;
    Layout layout_;
    InterruptLine* interrupt_;   // null when polled
    std::deque<Write> cleanup_;  // undoes what an earlier owner left
    bool taken_over_ = false;
    CounterMask running_;
};

}  // namespace perfcore::coresight
