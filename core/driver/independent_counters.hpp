#pragma once

// For a driver whose counters are programmed one at a time: it gives Linux's `add` and `del`, and this
// builds `cost` and `apply` from them.

#include <algorithm>

#include "core/driver/pmu.hpp"

namespace perfcore {

class IndependentCounters : public PmuInstance {
public:
    struct Costs {
        Writes add;
        Writes del;
        /// Whether `add` can go straight over another event, so that a swap needs no `del`.
        bool add_replaces = false;
    };

    IndependentCounters(const Clock& clock, Costs costs) : PmuInstance(clock), costs_(costs) {}

    Writes cost(const Change& change) const override {
        const auto dels =
            std::ranges::count_if(change.stops, [&](Binding old) { return needs_del(change, old); });
        return costs_.add * change.starts.size() + costs_.del * static_cast<std::uint64_t>(dels);
    }

    void apply(const Change& change) override {
        for (const Binding old : change.stops) {
            if (needs_del(change, old)) del(old);
        }
        for (const Binding binding : change.starts) {
            leftovers_.reset(binding.counter);
            add(binding);
        }
    }

    bool has_leftovers() const override { return leftovers_.any(); }
    void clear_one_leftover() override {
        CounterIndex first = 0;
        while (!leftovers_.test(first)) ++first;
        leftovers_.reset(first);
        del({.counter = first});
    }

protected:
    /// Looks for counters that an earlier owner left running. `del` will be given those without an event.
    template <typename IsRunning>
    void find_leftovers(CounterMask counters, IsRunning is_running) {
        leftovers_.reset();
        for (CounterIndex n = 0; n < max_counters; ++n) {
            if (counters[n] && is_running(n)) leftovers_.set(n);
        }
    }
    std::size_t leftover_count() const { return leftovers_.count(); }

    virtual void add(Binding binding) = 0;
    virtual void del(Binding binding) = 0;

private:
    bool needs_del(const Change& change, Binding old) const {
        return !costs_.add_replaces || std::ranges::count(change.starts, old.counter, &Binding::counter) == 0;
    }

    Costs costs_;
    CounterMask leftovers_;
};

}  // namespace perfcore
