#include "backends/described/wrap_watch.hpp"

#include <cmath>

#include "base/error.hpp"

namespace perfcore::described {

std::uint64_t WrapWatch::read(const Counter& counter, Registers& registers, const Clock& clock,
                              bool may_write) {
    const auto flag_is_set = [&] {
        return counter.overflow && registers.read(counter.overflow->status) != 0;
    };

    // The flag is read before the value, so that a wrap which set it shows in the value. For a baseline it is
    // read after, so that no earlier wrap sets it unseen.
    const Time started = clock.now();
    bool flagged = last_ && flag_is_set();
    const std::uint64_t value = registers.read(counter);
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
