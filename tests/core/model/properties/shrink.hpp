#pragma once

#include <algorithm>
#include <vector>

namespace perfcore::testing {

/// Cuts ever smaller runs out of a failing list, until no single item can go without the failure going too.
template <typename Item, typename Fails>
std::vector<Item> shrink(std::vector<Item> items, Fails fails) {
    for (auto run = std::ssize(items) / 2 + 1; run > 0;) {
        const std::size_t before = items.size();
        for (auto end = std::ssize(items); end > 0; end -= run) {
            std::vector<Item> fewer = items;
            fewer.erase(fewer.begin() + std::max<std::ptrdiff_t>(0, end - run), fewer.begin() + end);
            if (fails(fewer)) items = std::move(fewer);
        }
        if (run > 1 || items.size() == before) run /= 2;
    }
    return items;
}

}  // namespace perfcore::testing
