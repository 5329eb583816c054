#include "backends/described/wrap_watch.hpp"

#include <cmath>

#include "base/error.hpp"

namespace perfcore::described {

std::uint64_t WrapWatch::read(const Counter& counter, Registers& registers, SaturationWatch& saturation,
                              const Clock& clock, bool may_write) {
    const auto flag_is_set = [&] {
        return counter.overflow && registers.copies(counter.offset) == 1 &&
               registers.read(counter.overflow->status) != 0;
    };

    // The flag is read before the value, so that a wrap which set it shows in the value. For a baseline it is
    // read after, so that no earlier wrap sets it unseen.
    const Time started = clock.now();
    bool flagged = last_ && flag_is_set();
    const auto shown = registers.read(counter);
    const std::uint64_t value = shown.sum;
    // A device that is reset or powered down shows a value that could also be a wrap's.
    if ((last_ && value < last_->value) || value == 0 || shown.largest == low_bits(counter.bank->width))
        registers.check_identity();
    if (last_ && value < last_->value && counter.bank->at_max != Bank::AtMax::wrap &&
        registers.copies(counter.offset) == 1) {
        throw Refusal(EIO,
                      "The counter at {:#x} went back from {:#x} to {:#x}, and it does not wrap; check that "
                      "nothing else writes to the device, and at_max in the bank at {}.",
                      counter.offset, last_->value, value, counter.bank->origin);
    }
    saturation.check(counter, shown.largest, clock.now(),
                     last_ ? std::optional(last_->not_before) : std::nullopt);
    if (last_) {
        check_flag(counter, value, flagged, clock.now() - last_->not_before);
    } else {
        flag_explained_ = flagged = flag_is_set();
    }
    last_ = {value, started};

    if (flagged && may_write) {
        registers.write(Assignment{counter.overflow->clear, 1});
        flag_explained_ = false;
    }
    return value;
}

void WrapWatch::check_flag(const Counter& counter, std::uint64_t value, bool flagged, Duration at_most) {
    const Bank& bank = *counter.bank;
    if (!bank.peak_per_second) return;
    const auto peak = static_cast<double>(*bank.peak_per_second);
    const double range = std::ldexp(1, static_cast<int>(bank.width));
    const double possible = peak * std::chrono::duration<double>(at_most).count();

    // A poll so late that it can hide a wrap is the core's to flag.
    if (value < last_->value || possible >= range) flag_explained_ = true;
    if (flagged && !flag_explained_) {
        throw Refusal(
            EOVERFLOW,
            "The counter at {:#x} flagged a wrap that its peak rate of {} a second rules out, so its count "
            "would be too low; raise peak_per_second in the bank at {}.",
            counter.offset, *bank.peak_per_second, bank.origin);
    }
}

}  // namespace perfcore::described
