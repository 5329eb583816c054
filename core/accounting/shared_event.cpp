#include "core/accounting/shared_event.hpp"

#include <utility>

namespace perfcore {

void SharedEvent::add_run(const Totals& stretch) {
    totals_ += stretch;
    being_handed_over_ = false;
    if (stretch.running > Duration::zero() && std::exchange(waiting_, false)) spell_ = {};
    spell_.raw += static_cast<double>(stretch.raw);
    spell_.ns += static_cast<double>(stretch.running.count());
    publish();
}

void SharedEvent::add_wait(Duration wait) {
    if (being_handed_over_) {
        totals_ += {.enabled = wait, .handed_over = wait};
    } else if (wait > Duration::zero()) {
        if (!std::exchange(waiting_, true)) end_slice();
        const auto ns = static_cast<double>(wait.count());
        totals_.enabled += wait;
        totals_.squared_waits += ns * (ns + (2 * spell_.ns));
        totals_.missed_nearby += ns * double{previous_rate_};
        spell_.ns += ns;
    }
    publish();
}

void SharedEvent::add_pause(Duration pause) {
    totals_.enabled += pause;
    totals_.missed_nearby += static_cast<double>(pause.count()) * double{previous_rate_};
}

Ref<const NextTotals> SharedEvent::next_totals() {
    if (!next_totals_) next_totals_ = new NextTotals;
    return next_totals_;
}

void SharedEvent::end_slice() {
    const auto [raw, ns] = std::exchange(spell_, {});
    if (ns <= 0) return;
    const auto rate = static_cast<float>(raw / ns);
    if (const double previous_ns = previous_ns_; previous_ns > 0) {
        // A short slice's rate is the noisier, so a step is weighed by the inverse of its variance.
        const double step = rate - previous_rate_;
        totals_.scatter += step * step * ns * previous_ns / (ns + previous_ns);
        ++totals_.steps;
    } else {
        const Duration first_wait = totals_.enabled - totals_.running - totals_.frozen - totals_.handed_over;
        totals_.missed_nearby += static_cast<double>(first_wait.count()) * double{rate};
    }
    previous_rate_ = rate;
    previous_ns_ = static_cast<float>(ns);
}

void SharedEvent::publish() {
    if (next_totals_) std::exchange(next_totals_, nullptr)->totals = totals_;
}

}  // namespace perfcore
