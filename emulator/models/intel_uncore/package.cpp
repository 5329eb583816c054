// The uncore MSRs of an Intel client package. Reset values and event rates are invented.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "emulator/models/intel_uncore/traffic.hpp"
#include "emulator/models/models.hpp"

namespace perfcore::emulator::intel_uncore {
namespace {

struct Layout {
    const char* name;
    std::optional<std::uint32_t> global_at;  // without one, nothing but its own control stops the clock
    std::optional<std::uint32_t> status_at;
    std::uint32_t clock_control_at;  // the counter follows it
    unsigned most_cboxes;            // 0 if only the clock is modelled
};

constexpr std::array layouts{
    Layout{"sandybridge", 0x391, 0x392, 0x394, 4},           Layout{"skylake", 0xE01, 0xE02, 0x394, 8},
    Layout{"icelake", std::nullopt, std::nullopt, 0x394, 0}, Layout{"tigerlake", 0xE01, 0xE02, 0x394, 0},
    Layout{"alderlake", 0x2FF0, std::nullopt, 0x2FDE, 0},
};

const Layout& layout_of(const Setting& generation) {
    std::vector<std::string> names(layouts.size());
    std::ranges::transform(layouts, names.begin(), &Layout::name);
    return layouts[generation.choice(names)];
}

class PackageModel final : public Model, private bus::Msrs {
public:
    PackageModel(const Setting& description, const EmulatedMachine& machine)
        : machine_(machine), layout_(layout_of(description.at("generation"))), synced_(machine.uptime()) {
        description.allow_only({"type", "generation", "cboxes", "clock_bits"});
        cboxes_ = description.integer_or("cboxes", std::min(4U, layout_.most_cboxes), 0, layout_.most_cboxes);
        const unsigned clock_bits = description.integer_or("clock_bits", 48U, 44, 48);
        if (clock_bits != 44 && clock_bits != 48) description.at("clock_bits").reject("give 44 or 48.");

        constexpr std::array<std::uint32_t, 8> cbox_at{0x700, 0x710, 0x720, 0x730,
                                                       0x740, 0x750, 0x760, 0xF70};
        for (std::uint32_t n = 0; n < 2; ++n) {
            for (unsigned box = 0; box < cboxes_; ++box)
                counters_.push_back({box, n, cbox_at[box] + n, cbox_at[box] + 6 + n});
            if (layout_.most_cboxes > 0) counters_.push_back({arb_box, n, 0x3B2 + n, 0x3B0 + n});
        }
        counters_.push_back(
            {clock_box, 0, layout_.clock_control_at, layout_.clock_control_at + 1, clock_bits});
        power_cycle();
        if (machine.starts_with_junk()) fill_with_junk();
    }

    bus::Msrs* msrs(Cpu /*cpu*/) override { return this; }

    void set_rate(const Signal& signal, double per_second) override {
        catch_up();
        traffic_.set_rate(source_of(signal), per_second, synced_);
    }

    std::uint64_t truth(const Signal& signal, Cpu /*cpu*/) override {
        return traffic_.count(source_of(signal), machine_.uptime());
    }

    Inspection inspect(const std::string& pmu, Cpu /*cpu*/) override {
        const unsigned box = box_named(pmu);
        const bool counting = std::ranges::any_of(counters_, [&](const Counter& counter) {
            return counter.box == box && (counter.select & enable) != 0;
        });
        return {.registers = registers(), .write_times = logs_[box].times(), .counting = counting};
    }

    void power_cycle() override {
        global_ = status_ = 0;
        for (Counter& counter : counters_) {
            counter.select = 0;
            counter.value = low_bits(counter.bits) - 0xFF;
        }
    }

private:
    static constexpr unsigned arb_box = 8;
    static constexpr unsigned clock_box = 9;
    static constexpr std::uint32_t forward_overflow = 1U << 20;
    static constexpr std::uint32_t enable = 1U << 22;
    static constexpr std::uint64_t enable_all = 1U << 29;
    static constexpr std::uint64_t freeze_on_overflow = 1U << 31;

    struct Counter {
        unsigned box = 0;
        unsigned index = 0;
        std::uint32_t select_at = 0;
        std::uint32_t value_at = 0;
        unsigned bits = 44;
        std::uint32_t select = 0;
        std::uint64_t value = 0;  // at `synced_`

        std::uint32_t select_bits() const {
            return box == clock_box ? forward_overflow | enable : 0x1FD4'FFFF;
        }
        std::uint64_t status_bit() const {
            if (box == clock_box) return 0x1;
            return box == arb_box ? 0x2 : 0x8;
        }
    };

    static bool is_occupancy(Source source) {
        return source.box == arb_box && (source.event() == 0x80 || source.event() == 0x83);
    }

    static double typical_rate(Source raw) {
        constexpr double cycles = 3e9;
        if (raw == clock_source) return cycles;
        if (raw == Source{arb_box, 0x0180}) return 9.25 * cycles;  // a tracker that is now and then half full
        // Lookups that miss must be fewer than all lookups, or a hit rate comes out negative.
        if (raw.box < arb_box && raw.event() == 0x34) {
            const double share = (raw.select >> 8 & 0xF) == 0xF ? 1 : 0.1;
            return std::round(share *
                              (3e7 + arbitrary_rate(raw.select + (std::uint64_t{raw.box} << 16), 1e7)));
        }
        return arbitrary_rate(raw.select + (std::uint64_t{raw.box} << 16), is_occupancy(raw) ? cycles : 4e7);
    }

    unsigned box_named(const std::string& pmu) const {
        if (pmu == "uncore_arb") return arb_box;
        if (pmu == "uncore_clock") return clock_box;
        if (pmu == "uncore_cbox") return 0;
        for (unsigned box = 0; box < cboxes_; ++box) {
            if (pmu == fmt::format("uncore_cbox_{}", box)) return box;
        }
        throw Refusal(EINVAL, "The emulated package has no box {}; check that the driver matches the model.",
                      pmu);
    }

    Source source_of(const Signal& signal) const {
        const unsigned box = box_named(signal.pmu);
        const std::uint64_t config = signal.code.config[0];
        const Source source{box, static_cast<std::uint32_t>(config)};
        const bool exists =
            box == clock_box ? config == 0xFF : source.event() != 0xFF && (config & ~0x1F84'FFFFULL) == 0;
        if (!exists) throw Refusal(EINVAL, "{} has no event {:#x}; name one that opens.", signal.pmu, config);
        return source;
    }

    /// What a counter is adding up, if anything.
    std::optional<Source> followed_by(const Counter& counter) const {
        if ((counter.select & enable) == 0 || (layout_.global_at && (global_ & enable_all) == 0))
            return std::nullopt;
        if (counter.box == clock_box) return clock_source;
        const Source source{counter.box, counter.select};
        if (source.event() == 0xFF || (is_occupancy(source) && counter.index != 0)) return std::nullopt;
        return source;
    }

    /// When the first overflow up to `now` stops the whole package.
    std::optional<Duration> freeze_time(Duration now) {
        std::optional<Duration> first;
        for (const Counter& counter : counters_) {
            const auto source = followed_by(counter);
            if (!source || (counter.select & forward_overflow) == 0) continue;
            const Flow::Amount per_ns = traffic_.per_ns(*source);
            const Flow::Amount to_wrap = ((low_bits(counter.bits) - counter.value + 1) * Flow::one_event) -
                                         (traffic_.amount(*source, synced_) % Flow::one_event);
            if (per_ns * nanoseconds(first.value_or(now) - synced_) < to_wrap) continue;
            first = synced_ + Duration{static_cast<Duration::rep>((to_wrap + per_ns - 1) / per_ns)};
        }
        return first;
    }

    // Comes before every change, so that rates and controls have been constant since `synced_`.
    void catch_up() {
        const Duration now = machine_.uptime();
        const auto frozen_at = (global_ & freeze_on_overflow) != 0 ? freeze_time(now) : std::nullopt;
        for (Counter& counter : counters_) {
            const auto source = followed_by(counter);
            if (!source) continue;
            const std::uint64_t sum = counter.value + traffic_.count(*source, frozen_at.value_or(now)) -
                                      traffic_.count(*source, synced_);
            counter.value = sum & low_bits(counter.bits);
            if (sum != counter.value && (counter.select & forward_overflow) != 0)
                status_ |= counter.status_bit();
        }
        if (frozen_at) global_ &= ~enable_all;
        synced_ = now;
    }

    RegisterValues registers() {
        catch_up();
        RegisterValues all;
        if (layout_.global_at) all[*layout_.global_at] = global_;
        if (layout_.status_at) all[*layout_.status_at] = status_;
        if (layout_.most_cboxes > 0) all[0x396] = cboxes_ + 1;
        for (const Counter& counter : counters_)
            all.insert({{counter.select_at, counter.select}, {counter.value_at, counter.value}});
        return all;
    }

    std::uint64_t read(bus::Msr msr) override {
        return look_up(registers(), "MSR read", static_cast<std::uint32_t>(msr));
    }

    void write(bus::Msr msr, std::uint64_t value) override {
        const auto number = static_cast<std::uint32_t>(msr);
        const auto within = [&](std::uint64_t defined) {
            if ((value & ~defined) != 0) fault("write of a reserved bit", number);
            return value;
        };
        catch_up();
        if (number == layout_.global_at) {
            global_ = within(0xE000'001F);
            log_global_write();
            return;
        }
        if (number == layout_.status_at) {
            status_ &= ~within(0xB);
            return;
        }
        const auto counter = std::ranges::find_if(counters_, [&](const Counter& each) {
            return number == each.select_at || number == each.value_at;
        });
        if (counter == counters_.end()) fault("MSR write", number);
        if (number == counter->select_at) {
            counter->select = static_cast<std::uint32_t>(within(counter->select_bits()));
        } else {
            counter->value = within(low_bits(counter->bits));
        }
        log_box_write(counter->box);
    }

    // The global control is no box's. Enabling is logged with the box that is written next, and disabling
    // with the one that was written just before.
    void log_global_write() {
        const Time now = machine_.clock().now();
        const bool enables = (global_ & enable_all) != 0;
        if (!enables && box_just_written_) logs_[*box_just_written_].record(now);
        just_enabled_at_ = enables ? std::optional(now) : std::nullopt;
        box_just_written_.reset();
    }

    void log_box_write(unsigned box) {
        if (just_enabled_at_) logs_[box].record(*just_enabled_at_);
        logs_[box].record(machine_.clock().now());
        just_enabled_at_.reset();
        box_just_written_ = box;
    }

    // Everything counts, and the clock will soon overflow and freeze the package.
    void fill_with_junk() {
        global_ = enable_all | freeze_on_overflow | 0x3;
        status_ = 0xA;
        for (Counter& counter : counters_) {
            counter.select = (enable | forward_overflow | 0x0181) & counter.select_bits();
            counter.value = low_bits(counter.bits) - 0xDEAD'1A0B;
        }
    }

    const EmulatedMachine& machine_;
    const Layout& layout_;
    unsigned cboxes_ = 0;
    Traffic traffic_{typical_rate};
    std::vector<Counter> counters_;
    std::uint64_t global_ = 0;
    std::uint64_t status_ = 0;
    Duration synced_;
    std::map<unsigned, WriteLog> logs_;
    std::optional<Time> just_enabled_at_;
    std::optional<unsigned> box_just_written_;
};

}  // namespace

std::unique_ptr<Model> make_package(const Setting& description, EmulatedMachine& machine) {
    return std::make_unique<PackageModel>(description, machine);
}

}  // namespace perfcore::emulator::intel_uncore
