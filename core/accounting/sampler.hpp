#pragma once

// A Sampler makes one sample for each period of an event's count.
//
// Periods are measured on the event's 64-bit total, and the overflow interrupt only prompts a reading in
// time. So part of a period survives rotation and task switches, and a late interrupt loses no sample.
// Every period is either sent or reported as lost. Unlike in Linux, throttling stops the samples and never
// the counting.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/accounting/shared_event.hpp"
#include "core/common/operations.hpp"

namespace perfcore {

struct Sample {
    SampleOrigin where;
    std::uint64_t period = 0;
    bool last = false;  ///< it used up a refresh, and the event is now off
};

/// Receives one client event's samples, those of its children too. It may read events, and change none.
class SampleSink {
public:
    virtual ~SampleSink() = default;
    /// False throttles the event, as too high a rate does.
    virtual bool has_time() { return true; }
    virtual void sample(const Sample& sample) = 0;
    /// This many periods were counted with no sample.
    virtual void throttled(std::uint64_t periods) = 0;
};

class Sampler {
public:
    /// What it needs done to its event, whose group can change.
    struct Actions {
        std::function<void()> take_reading;
        std::function<void()> request_alarm;
        std::function<void()> disable;
    };

    struct Saved {
        std::uint64_t left_of_period = 0;
        std::optional<std::uint64_t> samples_left;
    };

    Sampler(OperationQueue& operations, SharedEvent& shared, SampleSink& sink, Actions actions,
            std::uint64_t period, std::uint64_t max_per_second);
    Sampler(const Sampler&) = delete;
    Sampler& operator=(const Sampler&) = delete;
    ~Sampler();

    SampleSink& sink() const { return sink_; }
    /// Sends, or reports as lost, every period that has ended. Nothing else does so for an event that goes.
    void flush();
    /// Starts a period of this length now.
    void set_period(std::uint64_t period);
    /// Turns the event off after this many more samples.
    void refresh(std::uint64_t overflows) { samples_left_ = samples_left_.value_or(0) + overflows; }

    /// Call `flush` first, or the periods that have ended are taken for one.
    Saved save() const {
        return {period_ends_at_ - std::min(shared_.totals().raw, period_ends_at_ - 1), samples_left_};
    }
    /// Only before its event has counted.
    void restore(const Saved& saved) {
        trigger_.due_at = period_ends_at_ = saved.left_of_period;
        samples_left_ = saved.samples_left;
    }

private:
    void deliver();
    void end_throttling();
    void skip_passed_periods();
    void await_next_period();

    OperationQueue& operations_;
    SharedEvent& shared_;
    SampleSink& sink_;
    Actions actions_;
    SampleTrigger trigger_;

    std::uint64_t period_;
    std::uint64_t period_ends_at_;
    std::optional<std::uint64_t> samples_left_;
    SampleOrigin where_;

    std::uint64_t max_per_window_;
    std::uint64_t sent_in_window_ = 0;
    Time window_ends_ = Time::min();

    DeferredWork deliver_;
    Timer end_throttling_;
};

}  // namespace perfcore
