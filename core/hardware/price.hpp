#pragma once

#include <algorithm>
#include <vector>

#include "core/driver/pmu.hpp"

namespace perfcore {

/// The writes that some work can make, on each instance that has a write limit.
class Price {
public:
    /// Writes that must be made together.
    void add(PmuInstance& instance, Writes writes) {
        if (Item* item = item_for(instance, writes)) item->needed += writes;
    }
    /// Writes that should follow at once, and are waited for if the window is large enough to hold them too.
    void add_headroom(PmuInstance& instance, Writes writes) {
        if (Item* item = item_for(instance, writes)) item->headroom += writes;
    }

    bool free() const {
        return std::ranges::all_of(items_, [](const Item& item) { return item.needed == Writes{}; });
    }
    /// Whether waiting can ever pay for it.
    bool payable() const {
        return std::ranges::all_of(items_,
                                   [](const Item& item) { return item.needed <= item.budget->capacity(); });
    }
    /// Only if it is payable.
    Time payable_at() const {
        Time at = Time::min();
        if (free()) return at;
        for (const auto& [budget, needed, headroom] : items_) {
            at = std::max(at, budget->available_at(std::min(needed + headroom, budget->capacity())));
        }
        return at;
    }

private:
    struct Item {
        WriteBudget* budget = nullptr;
        Writes needed;
        Writes headroom;
    };

    Item* item_for(PmuInstance& instance, Writes writes) {
        WriteBudget* budget = &instance.budget();
        if (writes == Writes{} || !budget->can_delay()) return nullptr;
        const auto found = std::ranges::find(items_, budget, &Item::budget);
        return found != items_.end() ? &*found : &items_.emplace_back(Item{.budget = budget});
    }

    std::vector<Item> items_;
};

}  // namespace perfcore
