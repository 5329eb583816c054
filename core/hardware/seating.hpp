#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/accounting/place.hpp"
#include "core/hardware/plan.hpp"

namespace perfcore {

/// A slot on the hardware. It stays there after its place has stopped counting, until the write that stops it
/// has been paid for.
struct Seat {
    Ref<Slot> slot;
    PmuInstance* instance = nullptr;
    CounterIndex counter = 0;
    std::uint64_t edition = 0;  ///< of the place, when it was started
    bool leads = false;
    bool refused = false;      ///< its start failed, so the counter may hold any event
    std::uint64_t serial = 0;  ///< the order of starting

    Reading last;
    Time read_at{};
    Sweep read_in{};
    Duration standstill{};                  ///< for how long the kernel's times have not moved
    std::optional<std::uint64_t> alarm_at;  ///< the slot's `due_at` that the driver's alarm is set for

    Binding binding() const { return {&slot->event(), counter}; }
};

/// A move of the hardware towards a plan.
struct Step {
    std::vector<Place*> displaced;  ///< running places, which are read and stop counting first
    std::vector<const Seat*> stops;
    std::vector<Seat> starts;

    bool empty() const { return displaced.empty() && stops.empty() && starts.empty(); }
};

/// The applied placement: which slots the hardware is counting, whether or not anyone still wants them.
class Seating {
public:
    /// `main` is the instance of a limited PMU, which is given each change whole. Without one, every
    /// instance is of an unlimited PMU.
    Seating(Agenda& agenda, PmuInstance* main) : agenda_(agenda), main_(main) {}

    bool empty() const { return seats_.empty(); }
    std::ptrdiff_t seats_on_main() const;
    Seat& seat_of(const Slot& slot) { return seats_.at(&slot); }
    const Seat* find(const Slot& slot) const;

    /// The seats that a place needs on `cpu`.
    std::vector<Seat> seats_for(const Placed& placed, std::optional<Cpu> cpu) const;
    /// Whether the hardware has this seat already.
    bool has(const Seat& wanted) const;
    /// The stops and starts after which the hardware has these seats and no others.
    Step difference(std::vector<Seat> wanted) const;

    /// After the driver has reloaded counters, no earlier reading can serve as a baseline, and the time until
    /// the next one counts as waiting.
    void forget_readings() {
        for (auto& [slot, seat] : seats_) seat.read_in = seat.slot->accounted_in = {};
    }

    /// After a suspend no register holds an event any more.
    void forget_registers();

    struct Charge {
        PmuInstance* instance = nullptr;
        Writes writes;
    };
    /// The most that each instance can be written to by `apply`.
    std::vector<Charge> cost(const Step& step) const;

    /// Calls the drivers. If one refuses, the step is recorded all the same, so that whatever it may have
    /// started is stopped later, and the first refusal's sentence is returned.
    std::optional<std::string> apply(Step step);

private:
    struct Call {
        PmuInstance* instance = nullptr;
        Change change;
    };
    std::vector<Call> calls_for(const Step& step) const;

    Agenda& agenda_;
    PmuInstance* main_;
    std::map<const Slot*, Seat> seats_;
};

}  // namespace perfcore
