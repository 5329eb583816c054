#include "backends/thunderx2/blocks.hpp"

#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::thunderx2 {
namespace {

using bus::Reg32;

std::uint32_t id_of(Binding binding) { return static_cast<const BlockEvent*>(binding.event)->id; }

// Each counter has a control register with no enable bit: event id 0 stops it.
class L3c final : public IndependentCounters {
public:
    L3c(std::shared_ptr<bus::Mmio> window, const Clock& clock)
        : IndependentCounters(clock, {.add = {1}, .del = {1}, .add_replaces = true}),
          regs_(std::move(window), meter()) {
        forget_state();
    }

    Reading read(Binding binding, OperationId /*operation*/) override {
        return {regs_.read(data(binding.counter))};
    }
    void forget_state() override {
        find_leftovers(first_counters(l3c_counters),
                       [&](CounterIndex n) { return regs_.read(control(n)) != 0; });
    }

private:
    static constexpr Reg32 control(CounterIndex n) { return {0xA8 + (8 * n)}; }
    static constexpr Reg32 data(CounterIndex n) { return {0xAC + (8 * n)}; }
    static constexpr unsigned id_shift = 3;

    void add(Binding binding) override { select(binding.counter, id_of(binding)); }
    void del(Binding binding) override { select(binding.counter, 0); }

    void select(CounterIndex n, std::uint32_t id) { regs_.write(control(n), id << id_shift); }

    MeteredMmio regs_;
};

// One control register holds all four event ids, so any change is one write. Its other bits are not known,
// and are kept.
class Dmc final : public PmuInstance {
public:
    Dmc(std::shared_ptr<bus::Mmio> window, const Clock& clock)
        : PmuInstance(clock), regs_(std::move(window), meter()) {
        forget_state();
    }

    Writes cost(const Change& /*change*/) const override { return {1}; }

    void apply(const Change& change) override {
        std::uint32_t ids = 0;
        for (const auto* running : {&change.kept, &change.starts}) {
            for (const Binding binding : *running) ids |= id_of(binding) << id_shift(binding.counter);
        }
        leftovers_ = false;
        const std::uint32_t before = regs_.read(control);
        if ((before & all_ids) != ids) regs_.write(control, (before & ~all_ids) | ids);
    }

    Reading read(Binding binding, OperationId /*operation*/) override {
        return {regs_.read(data(binding.counter))};
    }
    bool has_leftovers() const override { return leftovers_; }
    void clear_one_leftover() override { apply({}); }
    void forget_state() override { leftovers_ = (regs_.read(control) & all_ids) != 0; }

private:
    static constexpr Reg32 control{0x234};
    static constexpr Reg32 data(CounterIndex n) { return {0x240 + (0xC * n)}; }
    static constexpr unsigned id_shift(CounterIndex n) { return (8 * n) + 1; }
    static constexpr std::uint32_t all_ids = 0x3E3E3E3E;

    MeteredMmio regs_;
    bool leftovers_ = false;
};

// One register starts, stops and zeroes all eight counters. Linux writes it at every add and del, which by
// the register map wipes or stops the other events; here only the first add and the last del do. A counter
// that is let go runs on unread. All eight are read through one pair of registers, so a read costs a write.
class Ccpi2 final : public PmuInstance {
public:
    Ccpi2(std::shared_ptr<bus::Mmio> window, const Clock& clock)
        : PmuInstance(clock), regs_(std::move(window), meter()) {
        forget_state();
    }

    Writes cost(const Change& change) const override {
        return {change.starts.size() + (is_first(change) || is_last(change) ? 1 : 0)};
    }

    void apply(const Change& change) override {
        leftovers_ = false;
        for (const Binding binding : change.starts) {
            regs_.write(control(binding.counter), rising_edge | edge_sensitive | id_of(binding));
        }
        if (is_last(change)) {
            regs_.write(block_control, 0);
        } else if (is_first(change)) {
            regs_.write(block_control, enable | start | reset);
        }
    }

    Writes read_cost() const override { return {1}; }

    Reading read(Binding binding, OperationId /*operation*/) override {
        regs_.write(read_select, select_counter_0 + binding.counter);
        return {bus::read_split(regs_, data_high, data_low)};
    }

    bool has_leftovers() const override { return leftovers_; }
    void clear_one_leftover() override { apply({}); }
    void forget_state() override { leftovers_ = regs_.read(block_control) != 0; }

private:
    static constexpr Reg32 block_control{0x108};
    static constexpr std::uint32_t enable = 1U << 0;
    static constexpr std::uint32_t start = 1U << 1;
    static constexpr std::uint32_t reset = 1U << 4;

    static constexpr Reg32 control(CounterIndex n) { return {0x10C + (4 * n)}; }
    static constexpr std::uint32_t rising_edge = 1U << 10;
    static constexpr std::uint32_t edge_sensitive = 1U << 11;

    static constexpr Reg32 read_select{0x12C};
    static constexpr std::uint32_t select_counter_0 = 8;
    static constexpr Reg32 data_low{0x130};
    static constexpr Reg32 data_high{0x134};

    static bool is_first(const Change& change) { return change.kept.empty() && change.stops.empty(); }
    static bool is_last(const Change& change) { return change.kept.empty() && change.starts.empty(); }

    MeteredMmio regs_;
    bool leftovers_ = false;
};

}  // namespace

std::unique_ptr<PmuInstance> make_l3c(std::shared_ptr<bus::Mmio> window, const Clock& clock) {
    return std::make_unique<L3c>(std::move(window), clock);
}

std::unique_ptr<PmuInstance> make_dmc(std::shared_ptr<bus::Mmio> window, const Clock& clock) {
    return std::make_unique<Dmc>(std::move(window), clock);
}

std::unique_ptr<PmuInstance> make_ccpi2(std::shared_ptr<bus::Mmio> window, const Clock& clock) {
    return std::make_unique<Ccpi2>(std::move(window), clock);
}

}  // namespace perfcore::thunderx2
