#include "core/accounting/slot.hpp"

#include <utility>

namespace perfcore {

void Slot::add_run(const Tally& stretch) {
    tally_ += stretch;
    slice_.raw += static_cast<double>(stretch.raw);
    slice_.ns += static_cast<double>(stretch.running.count());
    publish();
}

void Slot::add_wait(Duration wait) {
    if (wait > Duration::zero()) {
        tally_.enabled += wait;
        end_slice();
    }
    publish();
}

Ref<const NextTally> Slot::next_tally() {
    if (!next_tally_) next_tally_ = new NextTally;
    return next_tally_;
}

void Slot::end_slice() {
    if (slice_.ns <= 0) return;
    if (previous_slice_.ns > 0) {
        // A short slice's rate is the noisier, so a step is weighed by the inverse of its variance.
        const double step = (slice_.raw / slice_.ns) - (previous_slice_.raw / previous_slice_.ns);
        tally_.scatter += step * step * slice_.ns * previous_slice_.ns / (slice_.ns + previous_slice_.ns);
        ++tally_.steps;
    }
    previous_slice_ = std::exchange(slice_, {});
}

void Slot::publish() {
    if (next_tally_) std::exchange(next_tally_, nullptr)->tally = tally_;
}

}  // namespace perfcore
