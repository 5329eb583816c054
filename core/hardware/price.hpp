#pragma once

// A price is the most writes that some work can make, for each budget. Nearly always they go through
// one meter, the limited PMU's. There is a second only after a reload has put a limit on the PMU of another
// member of a group, which must then be stopped.

#include <algorithm>
#include <set>
#include <vector>

#include "core/driver/pmu.hpp"

namespace perfcore {

class Price {
public:
    struct Item {
        WriteBudget* budget = nullptr;
        std::set<WriteMeter*> meters;
        Writes needed;
        Writes headroom;

        Writes to_wait_for() const { return std::min(needed + headroom, capacity_of(budget->limits())); }
        bool has_room() const {
            return std::ranges::all_of(meters, [&](auto* meter) { return meter->has_room(needed); });
        }
    };

    /// Writes that must be made together.
    void add(PmuInstance& instance, Writes writes) {
        if (Item* item = item_for(instance.meter(), writes)) item->needed += writes;
    }
    /// Writes that should follow at once, and are waited for if the window is large enough to hold them too.
    void add_headroom(PmuInstance& instance, Writes writes) {
        if (Item* item = item_for(instance.meter(), writes)) item->headroom += writes;
    }

    const std::vector<Item>& items() const { return items_; }
    bool free() const {
        return std::ranges::all_of(items_, [](const Item& item) { return item.needed == Writes{}; });
    }
    /// Whether waiting can ever pay for it.
    bool payable() const {
        return std::ranges::all_of(items_,
                                   [](const Item& item) { return item.needed <= item.to_wait_for(); });
    }
    /// Whether the limits have room for it now, whoever is waiting.
    bool has_room() const { return payable() && std::ranges::all_of(items_, &Item::has_room); }

private:
    Item* item_for(WriteMeter& meter, Writes writes) {
        if (writes == Writes{} || meter.budget() == nullptr) return nullptr;
        const auto found = std::ranges::find(items_, meter.budget(), &Item::budget);
        Item& item = found != items_.end() ? *found : items_.emplace_back(Item{.budget = meter.budget()});
        item.meters.insert(&meter);
        return &item;
    }

    std::vector<Item> items_;
};

}  // namespace perfcore
