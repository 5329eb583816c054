#include "core/hardware/register_watch.hpp"

#include <algorithm>
#include <utility>

namespace perfcore {
namespace {

using namespace std::chrono_literals;

// No counter is looked at more often than a CPU's are polled anyway.
constexpr Duration shortest_look_interval = 62'500us;

// The result lasts until the next call, which spares each tick two allocations.
const Controls& controls_of(PmuInstance& instance, std::span<const Binding> bindings) {
    thread_local Controls controls;
    controls.clear();
    instance.read_controls(bindings, controls);
    if (!controls.empty() && std::ranges::all_of(controls, &Control::all_ones))
        Control::refuse_all_ones(controls.front().reg);
    return controls;
}

// A counter's clock is not ours, and some counters advance in batches. A step that wraps gets the least
// benefit of the doubt, since that is how a counter looks that has been set to zero.
std::uint64_t leeway_of(const CounterShape& shape, bool wraps) {
    const std::uint64_t batch = std::min((low_bits(shape.bits) / 8) + 1, shape.peak_per_second);
    return wraps && !shape.batched ? std::min(batch, (shape.peak_per_second / 1000) + 1) : batch;
}

Uint128 largest_step(const CounterShape& shape, Duration time, bool wraps) {
    if (shape.peak_per_second == 0) return low_bits(63);
    return (Uint128{shape.peak_per_second} * nanoseconds(time) / std::nano::den) + leeway_of(shape, wraps);
}

[[noreturn]] void refuse_step(const CounterSource& source, std::string_view how, std::uint64_t from,
                              std::uint64_t to) {
    throw Refusal(
        EIO,
        "The counter {} {}, from {:#x} to {:#x}, so its count cannot be trusted; {}check that nothing "
        "else writes to the device, resets it or powers it down.",
        format_as(source.reg), how, from, to, source.advice.empty() ? "" : source.advice + ", and ");
}

}  // namespace

void ControlWatch::remember(PmuInstance& instance, std::span<const Binding> bindings) {
    for (const Control& control : controls_of(instance, bindings)) left_.push_back({&instance, control});
}

void ControlWatch::check(PmuInstance& instance, std::span<const Binding> bindings) const {
    for (const Control& control : controls_of(instance, bindings)) {
        const auto left = std::ranges::find_if(left_, [&](const Left& each) {
            return each.control.reg.address == control.reg.address && each.control.mask == control.mask &&
                   each.instance == &instance;
        });
        if (left != left_.end()) control.require(left->control.value);
    }
}

void CounterWatch::begin(const Value& first) {
    look_ = reading_ = {first.raw, first.not_before};
    low_at_ = first.not_before;
}

std::uint64_t CounterWatch::check(const PmuInstance& instance, Binding binding, const Value& next,
                                  bool is_reading) {
    check_peak(instance, binding, look_, next);
    const std::uint64_t unbelieved = check_earlier_rate(instance, binding, next);
    reading_.raw = (reading_.raw + unbelieved) & low_bits(binding.event->shape.bits);
    if (is_reading) check_peak(instance, binding, std::exchange(reading_, {next.raw, next.not_before}), next);
    if (next.raw < look_.raw) low_at_ = next.not_before;
    look_ = {next.raw, next.not_before};
    return unbelieved;
}

void CounterWatch::check_peak(const PmuInstance& instance, Binding binding, Seen last, const Value& next) {
    const CounterShape& shape = binding.event->shape;
    const std::uint64_t step = (next.raw - last.raw) & low_bits(shape.bits);
    const bool wraps = next.raw < last.raw;
    if (step <= largest_step(shape, next.not_after - last.not_before, wraps)) return;
    const std::string too_fast =
        fmt::format("jumped by more than its peak rate of {} a second allows", shape.peak_per_second);
    const std::string how = shape.peak_per_second == 0 ? "went backwards"
                            : wraps                    ? "went backwards, or " + too_fast
                                                       : too_fast;
    refuse_step(instance.source_of(binding), how, last.raw, next.raw);
}

// A narrow counter can reach its wrap between two polls, so no peak rules that step out. But it is unlikely
// that its first great burst would both cross the wrap and end just past it.
std::uint64_t CounterWatch::check_earlier_rate(const PmuInstance& instance, Binding binding,
                                               const Value& next) {
    constexpr double unlikely = 16;
    constexpr double beyond_doubt = 1024;
    constexpr std::uint64_t smallest_burst = 1 << 24;

    const CounterShape& shape = binding.event->shape;
    const std::uint64_t step = (next.raw - look_.raw) & low_bits(shape.bits);
    const auto ns = static_cast<double>((next.not_after - look_.not_before).count());
    if (fastest_per_ns_ && next.raw < look_.raw && step >= smallest_burst && !shape.batched) {
        const double explained = std::max(double{*fastest_per_ns_} * ns, static_cast<double>(next.raw));
        if (static_cast<double>(step) > beyond_doubt * explained)
            refuse_step({instance.source_of(binding).reg}, "went backwards", look_.raw, next.raw);
        if (static_cast<double>(step) > unlikely * explained) return step - next.raw;
    }
    if (ns > 0)
        fastest_per_ns_ =
            std::max(fastest_per_ns_.value_or(0), static_cast<float>(static_cast<double>(step) / ns));
    return 0;
}

Time CounterWatch::next_look(const CounterShape& shape) const {
    Duration interval = (look_.not_before - low_at_) / 2;
    const std::uint64_t room = low_bits(shape.bits) - (look_.raw & low_bits(shape.bits));
    if (const std::uint64_t leeway = leeway_of(shape, true); shape.peak_per_second > 0 && room > leeway) {
        // A quarter is left for a late timer.
        const Uint128 ns = Uint128{room - leeway} * std::nano::den / shape.peak_per_second * 3 / 4;
        interval = Duration{static_cast<Duration::rep>(std::min<Uint128>(ns, nanoseconds(interval)))};
    }
    return look_.not_before + std::max(interval, shortest_look_interval);
}

}  // namespace perfcore
