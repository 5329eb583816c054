#include "backends/described/restarts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace perfcore::described {
namespace {

std::uint64_t quarter_of(const Counter& counter) { return (low_bits(counter.bank->width) / 4) + 1; }

}  // namespace

Restarts::Restarts(const Description& description, Registers& registers, const Clock& clock)
    : description_(description), registers_(registers), clock_(clock), carried_(description.counters.size()) {
    constexpr std::chrono::duration<double> longest = std::chrono::hours{24 * 365};
    Writes dearest_other;
    for (const Counter& counter : description.counters) {
        const Writes writes =
            counter.restart.empty() ? Writes{} : registers.cost_of(counter.restart) + cost_to_pause();
        if (counter.bank->at_max == Bank::AtMax::freeze) {
            freezers_.push_back(&counter);
            cost_ += writes;
        } else {
            dearest_other = std::max(dearest_other, writes);
        }
        if (counter.restart.empty()) continue;
        const std::chrono::duration<double> quarter{static_cast<double>(quarter_of(counter)) /
                                                    static_cast<double>(*counter.bank->peak_per_second)};
        poll_interval_ = std::min(poll_interval_.value_or(Duration::max()),
                                  std::chrono::floor<Duration>(std::min(quarter, longest)));
    }
    cost_ += dearest_other;
}

Writes Restarts::cost_to_pause() const {
    return registers_.cost_of(description_.poll) + registers_.cost_of(description_.poll);
}

bool Restarts::keep_going(const Counter& counter, const std::function<Running()>& running) {
    if (is_paused_) {
        throw Refusal(EIO,
                      "An access failed while the counters were stopped for a change, so they may have been "
                      "stopped or zeroed since; enable the event again.");
    }
    bool restarted = counter.bank->at_max == Bank::AtMax::saturate && restart_if_due(counter, running);
    for (const Counter* freezer : freezers_) restarted = restart_if_due(*freezer, running) || restarted;
    return restarted;
}

bool Restarts::restart_if_due(const Counter& counter, const std::function<Running()>& running) {
    const std::uint64_t value = registers_.read(counter).largest;
    const bool has_stopped = value == low_bits(counter.bank->width);
    if (has_stopped) registers_.check_identity();
    if (has_stopped && counter.restart.empty()) {
        throw Refusal(EOVERFLOW,
                      "The counter at {:#x} has stopped at its largest value; give the bank at {} a restart.",
                      counter.offset, counter.bank->origin);
    }
    if (counter.restart.empty() || value < quarter_of(counter)) return false;

    note_if_stopped(counter, value);
    pause_for(running(), [&] { registers_.run(counter.restart); });
    if (const std::uint64_t after = registers_.read(counter).largest; after >= value) {
        throw Refusal(
            EIO,
            "The counter at {:#x} holds {:#x} after its restart; check that the device is powered, and the "
            "restart of the bank at {}.",
            counter.offset, after, counter.bank->origin);
    }
    return true;
}

// Nothing says for how long it has been there.
void Restarts::note_if_stopped(const Counter& counter, std::uint64_t value) {
    if (counter.bank->at_max == Bank::AtMax::wrap || value != low_bits(counter.bank->width)) return;
    for (Carried& each : carried_) {
        if (counter.bank->at_max == Bank::AtMax::freeze || &each == &carried_[index_of(counter)]) ++each.gaps;
    }
}

void Restarts::pause_for(const Running& running, const std::function<void()>& work) {
    const Time start = clock_.now();
    const bool was_paused = std::exchange(is_paused_, true);
    registers_.run(description_.poll);
    for (const Counter* counter : running) {
        const auto [sum, largest] = registers_.read(*counter);
        note_if_stopped(*counter, largest);
        carried_[index_of(*counter)].count += sum;
    }
    work();
    registers_.run(description_.poll);
    for (const Counter* counter : running)
        carried_[index_of(*counter)].count -= registers_.read(*counter).sum;
    paused_ += clock_.now() - start;
    is_paused_ = was_paused;
}

Reading Restarts::reading_of(const Counter& counter, std::uint64_t value) const {
    const auto [count, gaps] = carried_[index_of(counter)];
    return {.raw = (value + count) & low_bits(counter.bank->width), .paused = paused_, .gaps = gaps};
}

}  // namespace perfcore::described
