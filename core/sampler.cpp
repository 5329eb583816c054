#include "core/sampler.hpp"

#include <algorithm>

#include "core/placer.hpp"
#include "core/stage.hpp"

namespace perfcore {
namespace {

constexpr std::uint64_t throttle_windows_per_second = 250;  // Linux throttles per tick too
constexpr Duration throttle_window{std::nano::den / throttle_windows_per_second};

}  // namespace

Sampler::Sampler(Agenda& agenda, Placer& placer, Event& event, std::uint64_t max_per_second)
    : agenda_(agenda),
      placer_(placer),
      event_(event),
      period_ends_at_(event.attr.sample_period),
      max_per_window_(std::max<std::uint64_t>(1, max_per_second / throttle_windows_per_second)),
      deliver_(agenda, [this] { deliver(); }),
      end_throttling_(agenda.clock(), agenda.as_operation([this] { end_throttling(); })) {
    event.slot->cue = &cue_;
    cue_.due_at = period_ends_at_;
    cue_.on_due = [this](const Whereabouts& where) {
        where_ = where;
        deliver_.request();
    };
}

Sampler::~Sampler() { event_.slot->cue = nullptr; }

void Sampler::flush() {
    event_.group->place->update();
    if (!end_throttling_.armed()) deliver();
    skip_passed_periods();
}

void Sampler::set_period(std::uint64_t period) {
    flush();
    event_.attr.sample_period = period;
    period_ends_at_ = event_.slot->tally().raw + period;
    if (!end_throttling_.armed()) await_next_period();
}

void Sampler::deliver() {
    deliver_.cancel();
    while (event_.slot->tally().raw >= period_ends_at_) {
        if (agenda_.now() >= window_ends_) {
            window_ends_ = agenda_.now() + throttle_window;
            sent_in_window_ = 0;
        }
        if (sent_in_window_++ == max_per_window_) {
            end_throttling_.arm(window_ends_);
            return;
        }

        period_ends_at_ += event_.attr.sample_period;
        const bool last = samples_left_ && --*samples_left_ == 0;
        if (last) {
            samples_left_.reset();
            if (event_.state == Event::Switch::on) event_.state = Event::Switch::off;
            placer_.update(*event_.group);
        }
        event_.sink->sample({.where = where_, .period = event_.attr.sample_period, .last = last});
        if (last) skip_passed_periods();
    }
    await_next_period();
}

void Sampler::end_throttling() {
    event_.group->place->update();
    skip_passed_periods();
    await_next_period();
}

void Sampler::skip_passed_periods() {
    const std::uint64_t counted = event_.slot->tally().raw;
    if (counted < period_ends_at_) return;
    const std::uint64_t periods = ((counted - period_ends_at_) / event_.attr.sample_period) + 1;
    period_ends_at_ += periods * event_.attr.sample_period;
    event_.sink->throttled(periods);
}

void Sampler::await_next_period() {
    cue_.due_at = period_ends_at_;
    Place& place = *event_.group->place;
    if (place.running()) place.stage->request_alarm(place);
}

}  // namespace perfcore
