#include "core/accounting/sampler.hpp"

#include <algorithm>

namespace perfcore {
namespace {

constexpr std::uint64_t throttle_windows_per_second = 250;  // Linux throttles per tick too
constexpr Duration throttle_window{std::nano::den / throttle_windows_per_second};

}  // namespace

Sampler::Sampler(OperationQueue& operations, SharedEvent& shared, SampleSink& sink, Actions actions,
                 std::uint64_t period, std::uint64_t max_per_second)
    : operations_(operations),
      shared_(shared),
      sink_(sink),
      actions_(std::move(actions)),
      period_(period),
      period_ends_at_(period),
      max_per_window_(std::max<std::uint64_t>(1, max_per_second / throttle_windows_per_second)),
      deliver_(operations, [this] { deliver(); }),
      end_throttling_(operations.clock(), operations.as_operation([this] { end_throttling(); }),
                      Timer::Kind::sample) {
    shared.trigger = &trigger_;
    trigger_.due_at = period_ends_at_;
    trigger_.on_due = [this](const SampleOrigin& where) {
        where_ = where;
        deliver_.request();
    };
}

Sampler::~Sampler() { shared_.trigger = nullptr; }

void Sampler::flush() {
    actions_.take_reading();
    if (!end_throttling_.armed()) deliver();
    skip_passed_periods();
}

void Sampler::set_period(std::uint64_t period) {
    flush();
    period_ = period;
    period_ends_at_ = shared_.totals().raw + period;
    if (!end_throttling_.armed()) await_next_period();
}

void Sampler::deliver() {
    deliver_.cancel();
    while (shared_.totals().raw >= period_ends_at_) {
        if (operations_.now() >= window_ends_) {
            window_ends_ = operations_.now() + throttle_window;
            sent_in_window_ = 0;
        }
        if (sent_in_window_++ == max_per_window_ || !sink_.has_time()) {
            end_throttling_.arm(window_ends_);
            return;
        }

        period_ends_at_ += period_;
        const bool last = samples_left_ && --*samples_left_ == 0;
        if (last) {
            samples_left_.reset();
            actions_.disable();
        }
        sink_.sample({.where = where_, .period = period_, .last = last});
        if (last) skip_passed_periods();
    }
    await_next_period();
}

void Sampler::end_throttling() {
    actions_.take_reading();
    skip_passed_periods();
    await_next_period();
}

void Sampler::skip_passed_periods() {
    const std::uint64_t counted = shared_.totals().raw;
    if (counted < period_ends_at_) return;
    const std::uint64_t periods = ((counted - period_ends_at_) / period_) + 1;
    period_ends_at_ += periods * period_;
    sink_.throttled(periods);
}

void Sampler::await_next_period() {
    trigger_.due_at = period_ends_at_;
    actions_.request_alarm();
}

}  // namespace perfcore
