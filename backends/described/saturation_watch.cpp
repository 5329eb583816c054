#include "backends/described/saturation_watch.hpp"

#include "base/error.hpp"

namespace perfcore::described {

// A counter that wraps can be at its largest value by chance. So it must also have fallen well behind its own
// rate, which is evidence enough only if it is wide, or else have stayed there.
void SaturationWatch::check(const Counter& counter, std::uint64_t value, Time now,
                            std::optional<Time> earlier) {
    using namespace std::chrono_literals;
    const Bank& bank = *counter.bank;
    const auto step = static_cast<double>((value - last_.value_or(value)) & low_bits(bank.width));
    last_ = value;
    at_max_since_ = value == low_bits(bank.width) ? std::optional(at_max_since_.value_or(now)) : std::nullopt;
    if (!earlier || bank.is_said_to_wrap) return;

    const double seconds = std::chrono::duration<double>(now - *earlier).count();
    const bool is_wide = bank.width >= 24;
    const bool lags = is_wide && per_second_ * seconds > (1.25 * step) + 16;
    // One that counts down from 0 begins there.
    const bool has_come_there = per_second_ > 0 || (is_wide && !bank.counts_down);
    if (at_max_since_ && (lags || (has_come_there && now - *at_max_since_ >= 100ms))) {
        throw Refusal(
            EOVERFLOW,
            "The counter at {:#x} has stopped at all ones, so its count would be too low; in the bank at {}, "
            "give at_max and restart if it saturates, or at_max = \"wrap\" if this is chance.",
            counter.offset, bank.origin);
    }
    if (step > 0 && seconds > 0) per_second_ = step / seconds;
}

}  // namespace perfcore::described
