#include "core/accounting/shared_event.hpp"

#include <utility>

namespace perfcore {

void SharedEvent::add_run(const Totals& stretch) {
    totals_ += stretch;
    slice_.raw += static_cast<double>(stretch.raw);
    slice_.ns += static_cast<double>(stretch.running.count());
    publish();
}

void SharedEvent::add_wait(Duration wait) {
    if (wait > Duration::zero()) {
        totals_.enabled += wait;
        end_slice();
    }
    publish();
}

Ref<const NextTotals> SharedEvent::next_totals() {
    if (!next_totals_) next_totals_ = new NextTotals;
    return next_totals_;
}

void SharedEvent::end_slice() {
    if (slice_.ns <= 0) return;
    if (previous_slice_.ns > 0) {
        // A short slice's rate is the noisier, so a step is weighed by the inverse of its variance.
        const double step = (slice_.raw / slice_.ns) - (previous_slice_.raw / previous_slice_.ns);
        totals_.scatter += step * step * slice_.ns * previous_slice_.ns / (slice_.ns + previous_slice_.ns);
        ++totals_.steps;
    }
    previous_slice_ = std::exchange(slice_, {});
}

void SharedEvent::publish() {
    if (next_totals_) std::exchange(next_totals_, nullptr)->totals = totals_;
}

}  // namespace perfcore
