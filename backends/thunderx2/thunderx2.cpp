// The registers of the three ThunderX2 uncore blocks. None has an overflow interrupt, and frequent writes to
// them can lock the machine up (erratum 221), so each makes as few as its register map allows: a counter is
// never zeroed, since the core takes a baseline, and one event id replaces another with no stop between.

#include "backends/thunderx2/thunderx2.hpp"

#include <array>

#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"
#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore::thunderx2 {
namespace {

using bus::Reg32;

constexpr unsigned l3c_counters = 4;
constexpr unsigned dmc_counters = 4;
constexpr unsigned ccpi2_counters = 8;

struct BlockEvent final : PmuEvent {
    std::uint32_t id = 0;
};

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
    void read_controls(std::span<const Binding> bindings, Controls& controls) override {
        for (const Binding each : bindings)
            controls.push_back(Control::read(regs_, "L3C_COUNTER_CTL", control(each.counter)));
    }
    CounterSource source_of(Binding binding) const override {
        return {NamedRegister::of("L3C_COUNTER_DATA", data(binding.counter))};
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
    void read_controls(std::span<const Binding> /*bindings*/, Controls& controls) override {
        controls.push_back(Control::read(regs_, "DMC_COUNTER_CTL", control, all_ids));
    }
    CounterSource source_of(Binding binding) const override {
        return {NamedRegister::of("DMC_COUNTER_DATA", data(binding.counter))};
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
    void read_controls(std::span<const Binding> bindings, Controls& controls) override {
        controls.push_back(Control::read(regs_, "CCPI2_PERF_CTL", block_control, enable | start));
        for (const Binding each : bindings)
            controls.push_back(Control::read(regs_, "CCPI2_COUNTER_CTL", control(each.counter)));
    }
    CounterSource source_of(Binding /*binding*/) const override {
        return {NamedRegister::of("CCPI2_COUNTER_DATA", data_low)};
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

template <typename Counters>
std::unique_ptr<PmuInstance> make_counters(std::shared_ptr<bus::Mmio> window, const Clock& clock) {
    return std::make_unique<Counters>(std::move(window), clock);
}

struct Block {
    const char* name;
    std::uint32_t bytes;  ///< to the end of its last register
    unsigned counters;
    unsigned bits;
    /// Tiles or channels behind the one window. Only firmware can switch it, so like Linux we count the
    /// default copy and multiply, which assumes that traffic is spread evenly.
    std::uint32_t copies;
    std::uint32_t last_event;
    /// An event that counts 16-byte units, and is reported in 64-byte transfers.
    std::optional<std::uint32_t> counts_quarters;
    Writes one_turn;
    Writes one_swap;
    std::unique_ptr<PmuInstance> (*make)(std::shared_ptr<bus::Mmio>, const Clock&);
};

constexpr std::array blocks{
    Block{"l3c", 0xC8, l3c_counters, 32, 16, 0x17, std::nullopt, {2}, {1}, make_counters<L3c>},
    Block{"dmc", 0x268, dmc_counters, 32, 8, 0x0F, 0x0D, {2}, {1}, make_counters<Dmc>},
    Block{"ccpi2", 0x138, ccpi2_counters, 64, 1, 0x1FF, std::nullopt, {5}, {3}, make_counters<Ccpi2>},
};

// Above one event in every cycle of any ThunderX2 clock. A 32-bit counter then needs a second to wrap.
constexpr std::uint64_t peak_per_second = std::uint64_t{1} << 32;

class BlockPmu final : public BasicPmu {
public:
    BlockPmu(const Block& block, int socket)
        : BasicPmu({.name = fmt::format("uncore_{}_{}", block.name, socket),
                    .driver = "thunderx2",
                    .socket = socket,
                    .uncore = true,
                    .counters = block.counters,
                    .restrictions = {.no_tasks = EINVAL, .no_sampling = EINVAL, .no_exclude = EINVAL},
                    .one_turn = block.one_turn,
                    .one_swap = block.one_swap},
                   data::catalog_from(data::shipped_file("events/thunderx2.toml").at(block.name))),
          block_(block) {}

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint64_t id = attr.code.config[0];
        if (id > block_.last_event) {
            throw Refusal(EINVAL, "{} has no event {:#x}; choose one up to {:#x}.", info().name, id,
                          block_.last_event);
        }
        auto event = std::make_unique<BlockEvent>();
        event->id = static_cast<std::uint32_t>(id);
        event->allowed_counters = first_counters(block_.counters);
        event->shape = {.bits = block_.bits,
                        .peak_per_second = peak_per_second,
                        .divisor = id == block_.counts_quarters ? 4U : 1U,
                        .multiplier = block_.copies};
        return event;
    }

private:
    const Block& block_;
};

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "block", "socket"});
    const Block& block =
        blocks[probe.device.at("block").choice({blocks[0].name, blocks[1].name, blocks[2].name})];
    auto pmu = std::make_unique<BlockPmu>(block, probe.socket());
    probe.pmu_name = pmu->info().name;
    const Cpu cpu = probe.first_cpu_of_socket();
    pmu->add_former_name(fmt::format("uncore_{}_{}", block.name, probe.machine.node_of(cpu)));
    pmu->add_instance(
        cpu, block.make(probe.buses.open_mmio(probe.device.at("bus"), {.bytes = block.bytes}), probe.clock));
    return only(std::move(pmu));
}

}  // namespace perfcore::thunderx2
