#include "core/hardware/seating.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/error.hpp"

namespace perfcore {
namespace {

// A group can span PMUs. In this order its leader starts last, which on the host starts the group at once.
enum class CallOrder { stops, siblings, main, leaders };

void sort_by_start(std::vector<const Seat*>& seats) { std::ranges::sort(seats, {}, &Seat::serial); }

}  // namespace

const Seat* Seating::find(const Slot& slot) const {
    const auto found = seats_.find(&slot);
    return found != seats_.end() ? &found->second : nullptr;
}

std::ptrdiff_t Seating::seats_on_main() const {
    return std::ranges::count(seats_, main_, [](const auto& entry) { return entry.second.instance; });
}

std::vector<Seat> Seating::seats_for(const Placed& placed, std::optional<Cpu> cpu) const {
    std::vector<Seat> seats;
    for (const auto& slot : placed.place->lineup()) {
        PmuInstance* const instance = &slot->pmu().driver.instance(cpu);
        seats.push_back({.slot = slot,
                         .instance = instance,
                         .counter = instance == main_ ? placed.counters[seats.size()] : 0,
                         .edition = placed.place->edition(),
                         .leads = seats.empty()});
    }
    return seats;
}

bool Seating::has(const Seat& wanted) const {
    const Seat* seat = find(*wanted.slot);
    return seat != nullptr && !seat->refused && seat->instance == wanted.instance &&
           seat->counter == wanted.counter &&
           (seat->edition == wanted.edition || !seat->slot->pmu().info().starts_groups_whole);
}

Step Seating::difference(std::vector<Seat> wanted) const {
    Step step;
    std::unordered_set<const Slot*> kept;
    for (Seat& seat : wanted) {
        if (has(seat)) {
            kept.insert(seat.slot.get());
        } else {
            step.starts.push_back(std::move(seat));
        }
    }
    for (const auto& [slot, seat] : seats_) {
        if (!kept.contains(slot)) step.stops.push_back(&seat);
    }
    sort_by_start(step.stops);
    return step;
}

void Seating::forget_registers() {
    std::erase_if(seats_, [](const auto& entry) { return entry.first->pmu().info().has_registers; });
}

std::vector<Seating::Call> Seating::calls_for(const Step& step) const {
    std::map<CallOrder, std::vector<Call>> ordered;
    const auto change_for = [&](const Seat& seat, CallOrder order) -> Change& {
        auto& calls = ordered[seat.instance == main_ ? CallOrder::main : order];
        const auto call = std::ranges::find(calls, seat.instance, &Call::instance);
        return (call != calls.end() ? *call : calls.emplace_back(Call{.instance = seat.instance})).change;
    };
    for (const Seat* seat : step.stops) change_for(*seat, CallOrder::stops).stops.push_back(seat->binding());
    for (const Seat& seat : step.starts) {
        change_for(seat, seat.leads ? CallOrder::leaders : CallOrder::siblings)
            .starts.push_back(seat.binding());
    }

    if (const auto main = ordered.find(CallOrder::main); main != ordered.end()) {
        std::vector<const Seat*> kept;
        for (const auto& [slot, seat] : seats_) {
            if (seat.instance == main_ && std::ranges::count(step.stops, &seat) == 0) kept.push_back(&seat);
        }
        sort_by_start(kept);
        for (const Seat* seat : kept) main->second.front().change.kept.push_back(seat->binding());
    }

    std::vector<Call> calls;
    for (auto& [order, some] : ordered) std::ranges::move(some, std::back_inserter(calls));
    return calls;
}

std::vector<Seating::Charge> Seating::cost(const Step& step) const {
    std::vector<Charge> charges;
    for (const auto& [instance, change] : calls_for(step))
        charges.push_back({instance, instance->cost(change)});
    return charges;
}

std::optional<std::string> Seating::apply(Step step) {
    std::optional<std::string> failure;
    for (const auto& [instance, change] : calls_for(step)) {
        try {
            instance->apply(change);
        } catch (const Refusal& refusal) {
            if (!failure) failure = refusal.what();
        }
    }
    for (const Seat* seat : step.stops) {
        const Slot* const slot = seat->slot.get();
        ++slot->pmu().stats.dels;
        seats_.erase(slot);
    }
    for (Seat& seat : step.starts) {
        const Slot* const slot = seat.slot.get();
        ++slot->pmu().stats.adds;
        seat.refused = failure.has_value();
        seat.serial = agenda_.next_serial();
        ensure(seats_.emplace(slot, std::move(seat)).second, "a slot is stopped before it starts again");
    }
    return failure;
}

}  // namespace perfcore
