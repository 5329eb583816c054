#include "core/accounting/shared_event.hpp"

#include <utility>

namespace perfcore {

void SharedEvent::add_run(const Totals& stretch, Duration frozen) {
    totals_ += stretch;
    if (stretch.running > Duration::zero() && std::exchange(waiting_, false)) spell_ = {};
    // The slice counts as far as it has got, since the rate may just have changed.
    const double scatter_so_far = scatter_of_slice();
    spell_.raw += static_cast<double>(stretch.raw);
    spell_.ns += static_cast<double>(stretch.running.count());
    totals_.scatter += scatter_of_slice() - scatter_so_far;

    // Overflows come when the most is happening, so an estimate can allow only for a small share of them.
    constexpr int small_share = 50;
    add_pause(frozen);
    if (frozen > Duration::zero() && totals_.stopped > totals_.enabled / small_share) add_gap();
    publish();
}

void SharedEvent::add_wait(Duration wait) {
    if (wait > Duration::zero()) {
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
    totals_.stopped += pause;
}

Ref<const NextTotals> SharedEvent::next_totals() {
    if (!next_totals_) next_totals_ = new NextTotals;
    return next_totals_;
}

// A short slice's rate is the noisier, so a step is weighed by the inverse of its variance.
double SharedEvent::scatter_of_slice() const {
    if (waiting_ || spell_.ns <= 0) return 0;
    const double step = static_cast<float>(spell_.raw / spell_.ns) - previous_rate_;
    return step * step * spell_.ns * double{previous_ns_} / (spell_.ns + double{previous_ns_});
}

void SharedEvent::end_slice() {
    const auto [raw, ns] = std::exchange(spell_, {});
    if (ns <= 0) return;
    const auto rate = static_cast<float>(raw / ns);
    if (previous_ns_ > 0) {
        ++totals_.steps;
    } else {
        const Duration first_wait = totals_.enabled - totals_.running - totals_.stopped;
        totals_.missed_nearby += static_cast<double>(first_wait.count()) * double{rate};
    }
    previous_rate_ = rate;
    previous_ns_ = static_cast<float>(ns);
}

void SharedEvent::publish() {
    if (next_totals_) std::exchange(next_totals_, nullptr)->totals = totals_;
}

}  // namespace perfcore
