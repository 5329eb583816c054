// An Arm CoreSight PMU. The register map is that of Linux's driver. Where that is silent, on read-back, reset
// values and when the interrupt is high, this follows Arm's CPU PMU and is no claim about silicon.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "emulator/models/coresight/traffic.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator::coresight {
namespace {

class PmuModel final : public Model, public bus::Mmio {
public:
    PmuModel(const Setting& description, const EmulatedMachine& machine)
        : machine_(machine),
          pmcfgr_(description.integer_or("pmcfgr", 0x5F04U)),
          identity_(description.integer_or("identity", 0x43BU)),
          pmiidr_(description.flag("pmiidr_reads_zero") ? 0 : identity_),
          page1_(description.flag("two_pages") ? page_size : 0),
          atomic_(description.flag("atomic")),
          wired_(description.flag("interrupt")),
          traffic_(identity_),
          timer_(machine.clock(), [this] { signal(); }) {
        const unsigned total = (pmcfgr_ & 0xFF) + 1;
        if (total > 128 && wide())
            description.at("pmcfgr").reject("at most 128 counters can be wider than 32 bits.");
        for (unsigned n = 0; n < (has_cycles() && total <= 32 ? total - 1 : total); ++n) counters_[n] = {};
        power_cycle();
        if (machine.starts_with_junk()) fill_with_junk();
    }

    bus::Mmio* mmio(std::optional<Cpu> cpu) override { return cpu ? nullptr : this; }
    InterruptLine* interrupt() override { return wired_ ? &line_ : nullptr; }

    void set_rate(const Signal& signal, double per_second) override {
        catch_up();
        traffic_.set_rate(selection_of(signal), per_second, machine_.uptime());
        plan_interrupt();
    }

    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override {
        return Flow::whole_events(traffic_.amount(selection_of(signal), machine_.uptime()));
    }

    Inspection inspect(const std::string& /*pmu*/, Cpu /*cpu*/) override {
        catch_up();
        Inspection inspection{.write_times = log_.times()};
        for (std::uint32_t offset = 0; offset < page1_ + page_size; offset += 4) {
            if (const auto value = load(offset)) inspection.registers[offset] = *value;
        }
        inspection.counting =
            std::ranges::any_of(counters_, [&](const auto& each) { return runs(each.second); });
        return inspection;
    }

    void power_cycle() override {
        for (auto& [n, counter] : counters_) counter = {};
        if (has_cycles()) counters_[31].selection.event = Traffic::cycles;
        enabled_ = false;
        plan_interrupt();
    }

    std::uint32_t read(bus::Reg32 reg) override {
        catch_up();
        const auto value = load(reg.offset);
        if (!value) fault("read", reg.offset);
        return *value;
    }

    void write(bus::Reg32 reg, std::uint32_t value) override {
        change([&] {
            if (!store(reg.offset, value)) fault("write", reg.offset);
        });
    }

    std::uint64_t read(bus::Reg64 reg) override {
        catch_up();
        return whole_counter("64-bit read", reg).value;
    }

    void write(bus::Reg64 reg, std::uint64_t value) override {
        change([&] { whole_counter("64-bit write", reg).value = value & low_bits(width()); });
    }

private:
    static constexpr std::uint32_t page_size = 0x1000;

    struct Counter {
        Traffic::Selection selection;
        std::uint32_t type = 0;  // the cycle counter's holds PMCCFILTR
        std::uint32_t filter2 = 0;
        std::uint64_t value = 0;
        Flow::Amount events_seen = 0;  // whole events of the selection, when `value` was last right
        bool enabled = false;
        bool interrupts = false;
        bool overflowed = false;
    };

    /// One word of PMCNTEN, PMINTEN or PMOVS.
    struct FlagWord {
        bool Counter::* flag;
        bool sets;
        unsigned first;
    };

    unsigned width() const { return (pmcfgr_ >> 8 & 0x3F) + 1; }
    bool wide() const { return width() > 32; }
    bool has_cycles() const { return (pmcfgr_ & 0x4000) != 0; }
    bool runs(const Counter& counter) const { return enabled_ && counter.enabled; }

    Traffic::Selection selection_of(const Signal& signal) const {
        const std::uint64_t config = signal.code.config[0];
        if (config > Traffic::cycles) throw Refusal(EINVAL, "{} has no event {:#x}.", signal.pmu, config);
        return traffic_.meant_by(config, signal.code.config[1]);
    }

    void fill_with_junk() {
        for (auto& [n, counter] : counters_) {
            counter.value = (~std::uint64_t{0} - (0x1A0BULL * n)) & low_bits(width());
            counter.enabled = counter.interrupts = counter.overflowed = true;
            store(0x400 + (4 * n), 0x1);
            counter.selection.filter = counter.filter2 = 0xDEAD1A09;
        }
        enabled_ = true;
        plan_interrupt();
    }

    // Time

    Flow::Amount events_so_far(const Counter& counter, Duration uptime) {
        return traffic_.amount(counter.selection, uptime) / Flow::one_event;
    }

    Duration catch_up() {
        const Duration uptime = machine_.uptime();
        for (auto& [n, counter] : counters_) {
            if (!runs(counter)) continue;
            const Flow::Amount now = events_so_far(counter, uptime);
            const Flow::Amount value = counter.value + (now - std::exchange(counter.events_seen, now));
            counter.overflowed = counter.overflowed || value > low_bits(width());
            counter.value = static_cast<std::uint64_t>(value) & low_bits(width());
        }
        return uptime;
    }

    template <typename Store>
    void change(Store store) {
        log_.record(machine_.clock().now());
        const Duration uptime = catch_up();
        store();
        for (auto& [n, counter] : counters_) {
            if (runs(counter)) counter.events_seen = events_so_far(counter, uptime);
        }
        plan_interrupt();
    }

    bool line_is_high() const {
        return enabled_ && std::ranges::any_of(counters_, [](const auto& each) {
                   return each.second.overflowed && each.second.interrupts;
               });
    }

    void plan_interrupt() {
        if (!wired_) return;
        const Duration uptime = catch_up();
        timer_.cancel();
        if (line_is_high()) {
            if (!signalled_) timer_.arm(machine_.clock().now());
            return;
        }
        signalled_ = false;

        Flow::Amount soonest_ns = nanoseconds(std::chrono::hours{24 * 365});  // then it looks again
        bool awaited = false;
        for (const auto& [n, counter] : counters_) {
            const Flow::Amount per_ns =
                runs(counter) && counter.interrupts ? traffic_.per_ns(counter.selection) : 0;
            if (per_ns == 0) continue;
            const Flow::Amount wraps_at = counter.events_seen + (low_bits(width()) - counter.value) + 1;
            const Flow::Amount missing =
                (wraps_at * Flow::one_event) - traffic_.amount(counter.selection, uptime);
            soonest_ns = std::min(soonest_ns, (missing + per_ns - 1) / per_ns);
            awaited = true;
        }
        if (awaited) timer_.arm(machine_.clock().now() + Duration{static_cast<std::int64_t>(soonest_ns)});
    }

    void signal() {
        catch_up();
        signalled_ = line_is_high();
        if (signalled_) {
            line_.raise();
        } else {
            plan_interrupt();
        }
    }

    // Decoding

    Counter* counter_in(std::uint32_t offset, std::uint32_t base, std::uint32_t stride, unsigned most) {
        if (offset < base || (offset - base) / stride >= most) return nullptr;
        const auto found = counters_.find((offset - base) / stride);
        return found != counters_.end() ? &found->second : nullptr;
    }
    Counter* value_at(std::uint32_t offset) { return counter_in(offset, page1_, wide() ? 8 : 4, 256); }
    Counter* type_at(std::uint32_t offset) { return counter_in(offset, 0x400, 4, 256); }
    unsigned shift_at(std::uint32_t offset) const { return wide() && offset % 8 != 0 ? 32 : 0; }

    std::uint32_t* filter_at(std::uint32_t offset) {
        const bool second = offset < 0xA00;
        Counter* counter = counter_in(offset, second ? 0x800 : 0xA00, 4, 128);
        if (counter == nullptr || counter->selection.event == Traffic::cycles) return nullptr;
        return second ? &counter->filter2 : &counter->selection.filter;
    }

    std::optional<FlagWord> flags_at(std::uint32_t offset) const {
        const std::uint32_t array = offset & ~0x1FU;
        const unsigned first = (offset & 0x1F) * 8;
        if (first > counters_.rbegin()->first) return std::nullopt;
        if (array == 0xC00 || array == 0xC20) return FlagWord{&Counter::enabled, array == 0xC00, first};
        if (array == 0xC40 || array == 0xC60) return FlagWord{&Counter::interrupts, array == 0xC40, first};
        if (array == page1_ + 0xCC0) return FlagWord{&Counter::overflowed, true, first};
        if (array == page1_ + 0xC80) return FlagWord{&Counter::overflowed, false, first};
        return std::nullopt;
    }

    Counter& whole_counter(const char* access, bus::Reg64 reg) {
        Counter* counter = value_at(reg.offset);
        if (!atomic_ || !wide() || reg.offset % 8 != 0 || counter == nullptr) fault(access, reg.offset);
        return *counter;
    }

    // The halves of a wide counter are live and not latched, so a carry can fall between two reads.
    std::optional<std::uint32_t> load(std::uint32_t offset) {
        if (offset % 4 != 0) return std::nullopt;
        if (const Counter* counter = value_at(offset))
            return static_cast<std::uint32_t>(counter->value >> shift_at(offset));
        if (const Counter* counter = type_at(offset)) return counter->type;
        if (const std::uint32_t* filter = filter_at(offset)) return *filter;
        if (const auto word = flags_at(offset)) {
            std::uint32_t bits = 0;
            for (const auto& [n, counter] : counters_) {
                if (n - word->first < 32 && counter.*word->flag) bits |= 1U << (n - word->first);
            }
            return bits;
        }
        switch (offset) {
            case 0xE00: return pmcfgr_;
            case 0xE04: return enabled_ ? 1 : 0;
            case 0xE08: return pmiidr_;
            case 0xFD0: return identity_ >> 8 & 0xF;
            case 0xFE0: return identity_ >> 20 & 0xFF;
            case 0xFE4: return (identity_ & 0xF) << 4 | identity_ >> 28;
            case 0xFE8:
                return (identity_ >> 12 & 0xF0) | 0x8 | (identity_ >> 4 & 0x7);  // bit 3: a JEP106 code
            case 0xFEC: return identity_ >> 8 & 0xF0;
            default: return std::nullopt;
        }
    }

    /// False if there is no writable register there.
    bool store(std::uint32_t offset, std::uint32_t value) {
        if (offset % 4 != 0) return false;
        if (Counter* counted = value_at(offset)) {
            const std::uint64_t other_half = counted->value & ~(low_bits(32) << shift_at(offset));
            counted->value = (other_half | std::uint64_t{value} << shift_at(offset)) & low_bits(width());
        } else if (Counter* typed = type_at(offset)) {
            typed->type = value;
            if (typed->selection.event != Traffic::cycles) typed->selection.event = value;
        } else if (std::uint32_t* filter = filter_at(offset)) {
            *filter = value;
        } else if (const auto word = flags_at(offset)) {
            for (auto& [n, counter] : counters_) {
                if (n - word->first < 32 && (value >> (n - word->first) & 1) != 0)
                    counter.*word->flag = word->sets;
            }
        } else if (offset == 0xE04) {
            enabled_ = (value & 1) != 0;
            for (auto& [n, counter] : counters_) {
                if ((value & (counter.selection.event == Traffic::cycles ? 4U : 2U)) != 0) counter.value = 0;
            }
        } else {
            return false;
        }
        return true;
    }

    const EmulatedMachine& machine_;
    std::uint32_t pmcfgr_;
    std::uint32_t identity_;
    std::uint32_t pmiidr_;
    std::uint32_t page1_;
    bool atomic_;
    bool wired_;
    Traffic traffic_;
    std::map<unsigned, Counter> counters_;
    bool enabled_ = false;
    bool signalled_ = false;  // the line has been high since it was last raised
    InterruptLine line_;
    Timer timer_;
    WriteLog log_;
};

}  // namespace
}  // namespace perfcore::emulator::coresight

namespace perfcore::emulator {

std::unique_ptr<Model> make_coresight(const Setting& description, EmulatedMachine& machine) {
    description.allow_only(
        {"type", "pmcfgr", "identity", "pmiidr_reads_zero", "two_pages", "atomic", "interrupt"});
    return std::make_unique<coresight::PmuModel>(description, machine);
}

}  // namespace perfcore::emulator
